"""Seats a `Rule`: holds its state in arrays, and runs its update compiled or on NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_FINITE, Routine, bind, callback, chain, vectors
from lrl_agents._runtime.routine import new_status
from lrl_agents._runtime.rules.nested import leaves, with_leaves
from lrl_agents._runtime.rules.program import Program
from lrl_agents._runtime.rules.tracing import difference
from lrl_agents._runtime.rules.vocabulary import Value, require
from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import State
from lrl_agents.errors import InputError
from lrl_agents.learners import rule_checks
from lrl_agents.learners.base import BoundLearner, MisstepError
from lrl_agents.learners.centred import Centred, Moved, forgetting, trial_start, way_to_stay
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.start import Start, require_played
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet

# No field of a state can have these names.
_UTILITY, _PLAYED, _BEFORE = "the utility", "the strategy", "before "
# Tracing a rule takes longer than a thousand rounds of a small game, so small sets remember it.
_SMALL_SET = 10_000


class _Start(NamedTuple):
    state: Any
    strategy: Floats
    program: Program | None


def is_built_in(rule: Rule) -> bool:
    return type(rule).__module__.startswith("lrl_agents.")


class RuleLearner(BoundLearner):
    """A user's rule is traced afresh each time, and every strategy that it plays is checked."""

    def __init__(self, strategy_set: StrategySet, rule: Rule, on_numpy: bool = False) -> None:
        self.rule, self._set, self._on_numpy = rule, strategy_set.standard, on_numpy
        self._checked = not is_built_in(rule)
        self._before: dict[str, Floats] = {}
        self._explain = lambda: self._misstep()  # A status holds it only weakly.
        with rule_checks.needing_no_tree(rule, self._set):
            afresh = self._checked or on_numpy or self._set.dimension > _SMALL_SET
            start: _Start = self._start() if afresh else self._set.remembered(rule, self._start)
        self._embedding = strategy_set if isinstance(strategy_set, EmbeddedSet) else None
        super().__init__(strategy_set, self._embedded(start.strategy))
        self.rebuild = partial(RuleLearner, strategy_set, rule, on_numpy)
        self.settings = dict(rule.settings())
        self.average_with(rule.average)
        self.average_period, self.explores = rule.average_period, rule.explores
        self.revision, self.resumable = rule.revision, not on_numpy
        self._take(start.state, start.program)

    def _take(self, state: Any, program: Program | None) -> None:
        rule, self._form, self._program, self.state = self.rule, state, program, State()
        # A large first state is taken over, since a copy would double its memory.
        copy = True if self._set.dimension <= _SMALL_SET else None
        self._arrays = {n: np.array(leaf, copy=copy) for n, leaf in leaves(self._form).items()}
        declared = reversed(rule.declared_orders(self._set))
        orders = {each.shape: each for each in declared if each is not None}
        for name, array in self._arrays.items():
            self.state.keep(name, array if array.ndim else array[None], orders.get(array.shape[:1]))
        if self._checked and self._program is not None:
            self.revision = f"{rule.revision}-{self._program.graph.digest()}"

    def _start(self) -> _Start:
        rule, standard = self.rule, self._set
        state = rule_checks.first_state(rule, rule.init(standard))
        first = np.array(rule_checks.played(rule, standard, state), dtype=np.float64)
        if self._checked:
            standard.checked(f"The first strategy of {type(rule).__name__}", first)
        return _Start(state, first, None if self._on_numpy else self._compile(state))

    def _start_at(self, start: Start) -> None:
        rule, standard, program = self.rule, start.tree, self._program
        is_default, moved = type(rule).start_at is Rule.start_at, None
        if is_default:
            moved = way_to_stay(standard, partial(self._drift, trial_start(standard)))
            if moved is None:
                self.start_note = forgetting(type(rule).__name__)
            if not moved:  # It steps from the start, perhaps by way of its logarithm.
                start = start.inside()
        self._set = Centred(standard, start, moved) if moved else standard
        state, first = rule_checks.first_state(rule, rule.start_at(standard, start)), start.strategy
        if not is_default:
            first = rule_checks.played(rule, standard, state)
            require_played(type(rule).__name__, standard, first, start.strategy)
        if program and (moved or difference(leaves(self._form), leaves(state))):
            program = self._compile(state)
        self._take(state, program)
        self.strategy[:] = self._embedded(first)

    def _drift(self, start: Start, moved: Moved) -> Iterator[Floats]:
        rule, tree = self.rule, Centred(start.tree, start, moved)
        state = rule_checks.first_state(rule, rule.start_at(start.tree, start))
        while True:
            state = rule.update(tree, state, start.tree.zeros())
            yield rule.strategy(tree, state) - start.strategy

    def step(self, state: Any, utility: Value, status: int = NOT_FINITE) -> tuple[Any, Value]:
        """For tracing: the next state and its strategy. A user's mistake stops with `status`."""
        state, strategy = rule_checks.updated(self.rule, self._set, state, utility)
        if self._checked:
            require(rule_checks.plays_inside(self.rule, self._set, state, strategy), status)
        return state, strategy

    def rule_arrays(self) -> dict[str, Floats]:
        return self._arrays

    def pure_update(self, arrays: dict[str, Any], strategy: Any, utility: Any) -> tuple[Any, Any]:
        if self._on_numpy:
            raise InputError("on_numpy keeps a rule on the processor.")
        state, strategy = self.step(with_leaves(self._form, arrays), utility)
        return leaves(state), strategy

    @property
    def is_arithmetic(self) -> bool:
        """Whether its update is compiled, and calls no kernel."""
        return self._program is not None and "call" not in self._program.graph.ops

    def _compile(self, form: Any) -> Program:
        shapes = {name: np.shape(leaf) for name, leaf in leaves(form).items()}
        status = new_status(self._explain)

        # The `revision` in saves is the digest of a graph that ends with these.
        unused = {_BEFORE + name: name for name in shapes if self._checked}

        def step(values: dict[str, Value]) -> dict[str, Value]:
            before = {key: values[name].copy() for key, name in unused.items()}
            state, strategy = self.step(with_leaves(form, values), values[_UTILITY], status)
            return leaves(state) | {_PLAYED: strategy} | before

        arguments = shapes | {_UTILITY: (self._set.dimension,)}
        trace = partial(Program, step, arguments, shapes, unused=unused)
        program = trace()
        if self._checked:
            rule_checks.check_pure(self.rule, program.graph, trace().graph)
        return program

    def _embedded(self, point: Floats) -> Floats:
        return point if self._embedding is None else self._embedding.embed(point)

    def _bind(self, strategy: Floats, utility: Floats) -> Routine:
        if self._embedding is None:
            return self._bind_update(strategy, utility)
        point, pulled = np.zeros((2, self._set.dimension))
        pull, push = self._embedding.bind_pull, self._embedding.bind_push
        return chain(
            [pull(utility, pulled), self._bind_update(point, pulled), push(point, strategy)]
        )

    def _bind_update(self, strategy: Floats, utility: Floats) -> Routine:
        self._shown = utility
        if self._program is None:
            return callback(lambda: strategy.__setitem__(..., self._update_on_numpy()))
        if self._checked and not self.is_undone_on_failure:
            self._before = {name: array.copy() for name, array in self._arrays.items()}
        copies = [
            bind(vectors.copy, kept.ravel(), self._arrays[name].ravel(), 0, kept.size)
            for name, kept in self._before.items()
        ]
        arrays = self._arrays | {_UTILITY: utility, _PLAYED: strategy}
        return chain([*copies, self._program.bind(arrays, self.team)])

    def _step_on_numpy(self) -> tuple[Any, Floats]:
        rule, standard = self.rule, self._set
        with rule_checks.needing_no_tree(rule, standard):
            return rule_checks.step_on_numpy(rule, standard, self.rule_state, self._shown.copy())

    def _update_on_numpy(self) -> Floats:
        state, strategy = self._step_on_numpy()
        self._hold(leaves(state))
        return strategy

    def _misstep(self) -> Exception:
        if self.is_undone_on_failure:
            return MisstepError(self._mistake)
        self._hold(self._before)
        return self._mistake()

    def _mistake(self) -> Exception:
        """Play the failed round again on NumPy, which can tell where it went wrong."""
        try:
            self._step_on_numpy()
        except InputError as error:
            return error
        return InputError(f"The strategy of {type(self.rule).__name__} left {self._set!r}.")

    def _hold(self, values: dict[str, Value]) -> None:
        for name, array in self._arrays.items():
            array[...] = values[name]

    @property
    def rule_state(self) -> Any:
        """A copy of the rule's present state."""
        return with_leaves(self._form, {n: each.copy()[()] for n, each in self._arrays.items()})

    @property
    def lifted_point(self) -> Floats:
        """For LRL-OFTRL, `(λ, y)` of the strategy that it plays next."""
        return self.rule.lifted_point(self._set, self.rule_state)  # type: ignore[attr-defined]

    def recognise(self, revision: int | str) -> None:
        if self._checked and self._program is not None:
            digests = self._program.graph.near_digests()
            if any(revision == f"{self.rule.revision}-{each}" for each in digests):
                self.revision = revision

    def restart_from(self, strategy: Floats) -> None:
        point = strategy if self._embedding is None else self._embedding.standardize(strategy)
        state = self.rule.restart(self.strategy_set.standard, point)
        self._hold(self._arrays | leaves(state))  # What only a start adds to a state stays.
        self.strategy[:] = self._embedded(self.rule.strategy(self._set, state))

    def behavior(self) -> Floats:
        if "behavior" in self._arrays and self._embedding is None:
            return self._arrays["behavior"].copy()
        return super().behavior()

    def report(self) -> dict[str, Any]:
        return super().report() | self.rule.report(self._set, self.rule_state)
