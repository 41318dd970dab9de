"""Learners by name: the built-in ones, and those that users register."""

import inspect
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents.errors import InputError
from lrl_agents.learners.base import BoundLearner, Learner
from lrl_agents.learners.blum_mansour import bm_mwu, bm_oftrl
from lrl_agents.learners.centred import Centred
from lrl_agents.learners.cfr import CFR, in_own_keys
from lrl_agents.learners.cmwu import ClairvoyantMWU
from lrl_agents.learners.dilated_ogda import DilatedOGDA
from lrl_agents.learners.fixed import FIXED_POLICY, FIXED_STRATEGY, BestResponse, Uniform
from lrl_agents.learners.lrl_oftrl import barrier_oftrl, lrl_oftrl
from lrl_agents.learners.mmd import MMD
from lrl_agents.learners.ogda import OGDA
from lrl_agents.learners.omwu import OMWU
from lrl_agents.learners.python_learner import as_bound
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.rule_learner import RuleLearner, is_built_in
from lrl_agents.learners.trigger_oftrl import trigger_oftrl
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.oracle_set import as_set
from lrl_agents.sets.theorem_bounds import GameConstants

Maker = Callable[..., Any]
"""A `Rule` class, which takes settings; or what takes a strategy set and settings to a learner."""

LEARNERS: dict[str, Maker] = {
    "lrl-oftrl": lrl_oftrl,
    "cfr": CFR,
    "cfr+": partial(CFR, negative=0.0, average=1.0),
    "lcfr": partial(CFR, alpha=1.0, beta=1.0, average=1.0),
    "dcfr": partial(CFR, alpha=1.5, negative=0.5, average=2.0),
    "pcfr+": partial(CFR, negative=0.0, optimistic=True, average=2.0),
    "pdcfr+": partial(CFR, alpha=2.3, negative=0.0, optimistic=True, average=5.0),
    "omwu": OMWU,
    "cmwu": ClairvoyantMWU,
    "mmd": MMD,
    "ogda": OGDA,
    "dilated-ogda": DilatedOGDA,
    "barrier-oftrl": barrier_oftrl,
    "bm-oftrl": bm_oftrl,
    "bm-mwu": bm_mwu,
    "trigger-oftrl": trigger_oftrl,
    "uniform": Uniform,
    "best-response": BestResponse,
}
BUILT_IN = tuple(LEARNERS)
OTHER_AGENTS = ("nash", "saved")
"""Seats that need the game, and not only a strategy set."""
_RESERVED = (*BUILT_IN, *OTHER_AGENTS, FIXED_POLICY, FIXED_STRATEGY)


def _unwrapped(maker: Any) -> Any:
    return _unwrapped(maker.func) if isinstance(maker, partial) else maker


def makes_rules(maker: object) -> bool:
    return isinstance(kind := _unwrapped(maker), type) and issubclass(kind, Rule)


def register(name: str, learner: Any) -> None:
    """Let `name` and `name:key=value` stand for `learner` wherever a spec is taken.

    It is a `Rule`, or a class with `next_strategy` and `observe_utility` whose constructor takes
    the strategy set. Its other parameters are the keys. Registering a name again replaces it.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[\w.+-]+", name)):
        raise InputError(f"A learner's name has letters, digits and . + - _ only; not {name!r}.")
    if name.lower() in _RESERVED:
        raise InputError(f"{name} is built in. Choose another name.")
    if isinstance(learner, Rule):
        learner = partial(type(learner), **learner.settings())
    if not callable(learner):
        raise InputError(
            f"Register a Rule, or a class with next_strategy() and observe_utility(u); "
            f"not {learner!r}."
        )
    LEARNERS[name.lower()] = learner


@lru_cache(maxsize=256)
def _defaults(maker: Maker) -> dict[str, object]:
    listed = list(inspect.signature(maker).parameters.values())[not makes_rules(maker) :]
    return {
        each.name: each.default
        for each in listed
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD)
    }


def parameters(name: str) -> dict[str, object]:
    """The keys that a spec of this learner may set, with their defaults."""
    defaults = _defaults(LEARNERS[name])
    if _unwrapped(LEARNERS[name]) is CFR:
        return defaults | {"gamma": defaults["average"]}
    if name in BUILT_IN:
        return {key: value for key, value in defaults.items() if key != "constants"}
    return {"average": None} | defaults


def _full_name(kind: Any) -> str:
    return f"{kind.__module__}.{getattr(kind, '__qualname__', '')}"


def registered_name(name: str) -> str:
    """`name`, or if that is the full name of a registered class, what it is registered as."""
    keys = (key for key, maker in LEARNERS.items() if _full_name(_unwrapped(maker)) == name)
    return name if name in LEARNERS else next(keys, name)


def _wants_equal_weights(learner: BoundLearner, spec: Spec | None) -> bool:
    """If its user says so, or names a published step, whose theorem is about equal weights."""
    is_own_rule = isinstance(learner, RuleLearner) and not is_built_in(learner.rule)
    chosen = (learner.settings if is_own_rule else {}) | (spec.values() if spec else {})
    if "average" in chosen:
        return chosen["average"] == 0
    is_published = spec is not None and spec.name in BUILT_IN
    return is_published and chosen.get("eta", "auto") not in ("auto", "adagrad")


def _built(
    spec: Spec,
    strategy_set: StrategySet,
    constants: GameConstants | None,
    on_numpy: bool,
    shown: Centred | None = None,
) -> BoundLearner:
    maker, given = LEARNERS[spec.name], spec.values()
    defaults = _defaults(maker)
    settings = {key: value for key, value in given.items() if key in defaults}
    for key in defaults.keys() - settings.keys():
        if defaults[key] is inspect.Parameter.empty:
            raise InputError(f"{spec.name} needs a value for {key}, as in {spec.name}:{key}=1.")
    known = {"constants": constants} if constants else {}
    own = strategy_set if spec.name in BUILT_IN else shown or strategy_set
    made = maker(*[own] * (not makes_rules(maker)), **settings, **known)
    learner = _seated(made, strategy_set, on_numpy, shown, spec)
    if spec.name not in BUILT_IN:
        learner.settings = defaults | learner.settings | given
        if "average" in given:
            learner.average_with(given["average"])
    learner.name = spec.name
    learner.rebuild = partial(_built, spec, strategy_set, constants, on_numpy)
    return learner


def _seated(
    made: Any,
    strategy_set: StrategySet,
    on_numpy: bool,
    shown: Centred | None,
    spec: Spec | None = None,
) -> BoundLearner:
    """A rule or a two-call learner, ready for the loop."""
    if isinstance(made, Rule):
        learner: BoundLearner = RuleLearner(strategy_set, made, on_numpy)
        learner.name = registered_name(_full_name(type(made)))
    elif isinstance(made, Learner):
        learner = as_bound(strategy_set, made, shown)
    else:
        raise InputError(
            f"{type(made).__name__} is not a learner. A learner is an lrl.Rule, or needs "
            "next_strategy() and observe_utility(u)."
        )
    if _wants_equal_weights(learner, spec):
        learner.late_power = 0
    return learner


def make_learner(
    agent: Any,
    strategy_set: StrategySet,
    constants: Callable[[], GameConstants] | None = None,
    *,
    on_numpy: bool = False,
) -> BoundLearner:
    """The learner of a spec, a `Rule`, or a class or function that takes the strategy set.

    Only `eta=theory` calls `constants`. On a `Centred` set, the learner begins at its start.
    """
    if type(strategy_set) is not Centred:
        return _made(agent, as_set(strategy_set), constants, on_numpy, None)
    plain, start, strategy_set.was_asked = strategy_set.plain, strategy_set.start, True
    learner = _made(agent, plain, constants, on_numpy, Centred(plain, start))
    if learner.learns and learner.start is None:
        learner.start_at(start.point_of(plain), start.behavior)
    return learner


def _made(
    agent: Any,
    strategy_set: StrategySet,
    constants: Callable[[], GameConstants] | None,
    on_numpy: bool,
    shown: Centred | None,
) -> BoundLearner:
    if not isinstance(agent, str | Spec):
        sets = [shown or strategy_set] * (not makes_rules(agent))
        made = agent if isinstance(agent, Rule) else agent(*sets)
        return _seated(made, strategy_set, on_numpy, shown)
    spec = parse_agent(agent) if isinstance(agent, str) else agent
    spec.check_name("agent", LEARNERS)
    spec.check_keys(parameters(spec.name))
    if _unwrapped(LEARNERS[spec.name]) is CFR:
        spec = in_own_keys(spec, parameters(spec.name))
    in_theory = spec.name in BUILT_IN and spec.settings.get("eta") == "theory"
    needs_bounds = in_theory and "constants" in _defaults(LEARNERS[spec.name])
    bounds = constants() if constants and needs_bounds else None
    return _built(spec, strategy_set, bounds, on_numpy, shown)


def on_numpy(agent: Any) -> Callable[[StrategySet], BoundLearner]:
    """A rule, or its spec, as an agent that is not compiled, for `print` and debuggers."""

    def make(strategy_set: StrategySet) -> BoundLearner:
        return make_learner(agent, strategy_set, on_numpy=True)

    label = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
    make.__name__ = f"{label} on NumPy"
    return make
