"""`solve`: an equilibrium, exact or to a stated exploitability, by the quickest method for it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Protocol

import numpy as np

from lrl_agents._runtime.devices import CPU, checked_device
from lrl_agents._runtime.threads import ThreadTeam, available_cores
from lrl_agents._support.files import PathLike
from lrl_agents._support.progress import progress_bar
from lrl_agents.errors import ConvergenceError, InputError, hand_over, positive, unknown_name
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.games.poker.holdem import Holdem
from lrl_agents.games.public_tree.payoffs import PublicPayoffs
from lrl_agents.games.public_tree.solver.sweeps import Sweeps, can_sweep
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.learners.fixed import FixedBehavior
from lrl_agents.measures.correlated.best import (
    MOST_JOINT_PLANS,
    CorrelatedSolution,
    Objective,
    best_equilibrium,
    require_few_plans,
    weights_of,
)
from lrl_agents.measures.solve import (
    LARGEST_PROGRAM,
    Solution,
    program_size,
    require_constant_sum,
    solve_exactly,
)
from lrl_agents.play.interrupts import interrupt_deferred
from lrl_agents.play.run import Run, checked_threads
from lrl_agents.play.seats import Seat
from lrl_agents.storage.folder import open_folder

CONCEPTS = ("nash", *MOST_JOINT_PLANS)
_SOLUTION_LABEL = "the solution"
"""That of both seats in a saved solution."""
_FEW_SEQUENCES, _MANY_SEQUENCES = 10**5, 5 * 10**6
# Shares of uniform play's gap, below which lrl-oftrl overtakes the sweeps, and the CFR family.
_TIGHT_FOR_SWEEPS, _TIGHT_FOR_CFR = 1e-6, 5e-5
_FIRST_CHECK, _LEAST_STEP, _MOST_GROWTH = 16, 0.025, 4.0
_TERMS_PER_STRETCH, _THREADED_TERMS = 10**8, 10**6


class _Method(Protocol):
    def threads(self) -> AbstractContextManager[None]: ...

    def play(self, rounds: int) -> None: ...

    def gap(self) -> float: ...

    def solution(self) -> Solution: ...


class _Learning:
    def __init__(self, game: FiniteGame, agent: str, threads: int | None, device: str) -> None:
        self._run = Run(game, agent, alternate=True, track=(), threads=threads, device=device)

    def threads(self) -> AbstractContextManager[None]:
        return nullcontext()

    def play(self, rounds: int) -> None:
        self._run.advance(rounds)

    def gap(self) -> float:
        return self._run.gap

    def solution(self) -> Solution:
        return Solution.measured(self._run.average_policy(), self._run.rounds)


class _Sweeping:
    def __init__(self, game: FiniteGame, operator: PublicPayoffs, threads: int | None) -> None:
        self._team = ThreadTeam(
            (threads or available_cores()) if game.work > _THREADED_TERMS else 1
        )
        self._game, self._sweeps = game, Sweeps(operator, self._team)

    def threads(self) -> AbstractContextManager[None]:
        return self._team.at_work()

    def play(self, rounds: int) -> None:
        with interrupt_deferred():
            self._sweeps.play(rounds)

    def gap(self) -> float:
        return self._sweeps.gap()

    def solution(self) -> Solution:
        (sweeps := self._sweeps).stop()
        values, nash_conv, rounds = sweeps.values(), 2 * sweeps.gap(), sweeps.rounds
        behaviors = [sweeps.behavior(player) for player in self._game.players]
        del sweeps, self._sweeps  # The policy needs their memory.
        return Solution(values, TreeplexPolicy(self._game, behaviors), nash_conv, rounds)


def _method_for(game: FiniteGame, until: float, threads: int | None, device: str) -> _Method:
    operator, sequences = getattr(game, "operator", None), game.offsets[-1]
    sweeps_pay = device == CPU and (isinstance(game, Holdem) or sequences > _FEW_SEQUENCES)
    if sweeps_pay and isinstance(operator, PublicPayoffs) and can_sweep(operator):
        sweeping = _Sweeping(game, operator, threads)
        if sequences > _MANY_SEQUENCES or until >= _TIGHT_FOR_SWEEPS * sweeping.gap():
            return sweeping
    uniform = np.concatenate([tree.center() for tree in game.treeplexes])
    if until < _TIGHT_FOR_CFR * game.meter.values_and_gains(uniform)[1].mean():
        return _Learning(game, "lrl-oftrl", threads, device)
    return _Learning(game, "pdcfr+" if game.is_normal_form else "dcfr", threads, device)


def _target(game: FiniteGame, until: float | str) -> float:
    number = until
    if isinstance(until, str):
        with suppress(ValueError):
            number = float(until.strip().removesuffix("%"))
        if until.strip().endswith("%"):
            if not isinstance(game, Holdem):
                raise InputError(f"{until} is a share of the pot, which only hold'em spots have.")
            return positive("until", number) / 100 * game.pot
    return positive("until", number)


def _rounds_like_the_program(game: FiniteGame) -> float:
    """So many rounds take about as long as the linear program, which then has its turn."""
    if (size := program_size(game)) > LARGEST_PROGRAM:
        return math.inf
    return (3 * size + 3e7) / (game.work + 5 * game.offsets[-1] + 100)


def _unreachable(game: FiniteGame, until: float, gap: float) -> ConvergenceError:
    return ConvergenceError(
        f"Rounding keeps the exploitability of {game.name} at about {gap:.1e}, which is above "
        f"until={until:g}."
    )


def _reach(
    game: FiniteGame, until: float, method: _Method, patience: float, show: Callable[[int], None]
) -> Solution | None:
    """Play until `method` is there. After `patience` rounds, the linear program may answer."""
    stretch = max(1, _TERMS_PER_STRETCH // (game.work + 1000))
    done, check, expected, least, least_at = 0, _FIRST_CHECK, math.inf, math.inf, 0
    while True:
        while done < check:
            method.play(step := min(stretch, check - done))
            done += step
            show(int(100 * done / max(expected, check)) if least_at else 0)
        if (gap := method.gap()) <= until:
            return None
        if done >= patience:
            patience, exact = math.inf, None
            with suppress(ConvergenceError):
                exact = solve_exactly(game)
            if exact and exact.exploitability > until:
                raise _unreachable(game, until, exact.exploitability)
            if exact:
                return exact
        least, least_at = min((least, least_at), (gap, done))
        if done > 30 * least_at + 10_000:
            raise _unreachable(game, until, least)
        # Gaps fall about like t^-1.5. Checks assume t^-2, so that they close in from below.
        expected, soonest = done * (gap / until) ** (1 / 1.5), done * math.sqrt(gap / until)
        check = int(np.clip(soonest, done * (1 + _LEAST_STEP) + 8, done * _MOST_GROWTH))
        check = int(min(check, patience + 1))


def _solve(game: FiniteGame, until: float | None, threads: int | None, device: str) -> Solution:
    if until is None:
        return solve_exactly(game)
    method = _method_for(game, until, threads, device)
    patience = _rounds_like_the_program(game) if device == CPU else math.inf
    try:
        with progress_bar("Solving, %", 100) as show, method.threads():
            exact = _reach(game, until, method, patience, show)
    except (KeyboardInterrupt, ConvergenceError) as error:
        hand_over(error, "solution", method.solution())
        raise
    return exact or method.solution()


def is_solution(run: Run) -> bool:
    """Whether `solve` saved it."""
    return set(run.agents) == {_SOLUTION_LABEL}


def _save(solution: Solution, out: PathLike | None, overwrite: bool) -> None:
    if out is None:
        return
    game, behaviors = solution.policy.compiled, solution.policy.behaviors
    try:
        seats = [
            Seat(_SOLUTION_LABEL, each) for each in map(FixedBehavior, game.treeplexes, behaviors)
        ]
        Run(game, seats, track=()).advance(1).save(out, overwrite=overwrite)
    except Exception as error:
        hand_over(error, "solution", solution)
        raise


def _solve_correlated(
    game: FiniteGame, concept: str, objective: Objective, out: PathLike | None, overwrite: bool
) -> CorrelatedSolution:
    weights = weights_of(game, objective)
    require_few_plans(game, concept)
    with nullcontext() if out is None else open_folder(out, overwrite) as folder:
        solution = best_equilibrium(game, concept, weights)
        try:
            if folder:
                folder.write(
                    "best equilibrium", {"device.json": b"".join(solution.device.as_json())}
                )
        except Exception as error:
            hand_over(error, "solution", solution)
            raise
    return solution


def solve(
    game: GameLike,
    until: float | str | None = None,
    *,
    concept: str = "nash",
    objective: Objective | None = None,
    threads: int | None = None,
    device: str = CPU,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Any:
    """A `Solution` of a two-player constant-sum game: exact, or with an exploitability of at
    most `until`. In hold'em that may be a share of the pot, such as "0.1%".

    With `out`, it is saved there as a run in which both seats play it. After Ctrl-C that holds
    for what was found so far, which is also in the exception's attribute `solution`.

    With the `concept` "cce" or "ce", a `CorrelatedSolution` of any small game. It maximises the
    `objective`: "welfare", one player's payoff, or a sum with a weight for each player.
    """
    if not isinstance(concept, str) or concept not in CONCEPTS:
        raise unknown_name("concept", str(concept), CONCEPTS)
    if (device := checked_device(device)) != CPU and until is None:
        raise InputError(f"A linear program cannot run on {device}. Pass until=, or no device.")
    if concept != "nash":
        if until is not None:
            raise InputError(f"The best {concept.upper()} is found exactly, so it takes no until.")
        compiled = finite(load_game(game, threads=checked_threads(threads)), "solve")
        objective = "welfare" if objective is None else objective
        return _solve_correlated(compiled, concept, objective, out, overwrite)
    if objective is not None:
        raise InputError("An objective needs concept='cce' or 'ce' (--concept).")
    return _solve_nash(game, until, threads, device, out, overwrite)


def _solve_nash(
    game: GameLike,
    until: float | str | None,
    threads: int | None,
    device: str,
    out: PathLike | None,
    overwrite: bool,
) -> Solution:
    compiled = load_game(game, threads=threads)
    try:
        require_constant_sum(compiled)
    except InputError as error:
        if isinstance(compiled, FiniteGame):
            error.add_note("For a correlated equilibrium, pass concept='cce' or 'ce' (--concept).")
        raise
    compiled = finite(compiled, "solve")
    threads = checked_threads(threads)
    if (target := None if until is None else _target(compiled, until)) is not None:
        compiled.require_measurable(target)
    if out is not None:
        with open_folder(out, overwrite):  # A directory is refused now, and not after the work.
            pass
    try:
        solution = _solve(compiled, target, threads, device)
    except BaseException as error:
        if hasattr(error, "solution"):
            _save(error.solution, out, overwrite)
        raise
    _save(solution, out, overwrite)
    return solution
