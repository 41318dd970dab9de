"""`train_batch`: the same agents at each of many normal-form games of one shape."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrl_agents._runtime.rules.nested import leaves, map_leaves, with_leaves
from lrl_agents._runtime.threads import ThreadTeam, available_cores
from lrl_agents._support.arrays import Ints
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.normal_form import normal_form_game, real_arrays
from lrl_agents.learners.registry import makes_rules
from lrl_agents.learners.rule import Rule
from lrl_agents.learners.rule_learner import RuleLearner
from lrl_agents.measures.trigger_gaps import IS_COARSE
from lrl_agents.play.batch.lanes import LANES, Lanes
from lrl_agents.play.batch.results import Batch, results_of_lanes, results_of_run
from lrl_agents.play.batch.tables import Table
from lrl_agents.play.run import DEFAULT_AGENT, DEFAULT_ROUNDS, Run
from lrl_agents.play.seats import AgentLike, by_seat
from lrl_agents.play.starts import StartLike

_MOST_COLUMNS = 128  # Each column is written out in the code, and a larger game gains little.
_PAYOFFS_PER_THREAD = 2**17  # At a time, which bounds the memory and the wait for Ctrl-C.


def _checked(payoffs: Any) -> NDArray[Any]:
    (array,) = real_arrays([payoffs])
    if array.ndim == 3 and array.shape[1] > 1:
        array = np.stack((array, -array.astype(np.float64)), axis=1)
    if array.ndim < 3 or array.shape[1] != array.ndim - 2:
        raise InputError(
            "The payoffs must have an axis for the games, one for the players, and one for each "
            f"player's actions; or be a zero-sum matrix for each game. These have the shape "
            f"{array.shape}."
        )
    if not array.size:
        raise InputError(f"A batch needs a game, and each player an action: not {array.shape}.")
    if not (finite := np.isfinite(array)).all():
        place = np.unravel_index(finite.argmin(), array.shape)
        raise InputError(
            f"A utility is not finite: in game {place[0]}, player {place[1]} gets {array[place]}."
        )
    return array


def _rules_for_lanes(run: Run, agents: Sequence[AgentLike]) -> list[RuleLearner]:
    """The learners, if they are all arithmetic, and would be the same at every game."""
    learners = [
        learner
        for agent, learner in zip(agents, run.learners, strict=True)
        if isinstance(agent, str | Rule) or makes_rules(agent)
        if isinstance(learner, RuleLearner) and learner.is_arithmetic
        if learner.settings.get("eta") != "theory"
    ]
    return learners if len(learners) == len(agents) else []


def _in_lanes(
    array: NDArray[Any], learners: Sequence[RuleLearner], rounds: int, alternate: bool, cores: int
) -> Iterator[tuple[Ints, dict[str, Any]]]:
    """The games that came to no harm, a few at a time, and their results along the first axis."""
    lanes = cache(partial(Lanes, learners, alternate))
    count = cores * LANES * max(1, _PAYOFFS_PER_THREAD // array[0].size // LANES)
    for start in range(0, len(array), count):
        some = array[start : start + count]
        with np.errstate(all="ignore"):
            tables = [Table.of(some[:, player], player) for player in range(len(learners))]
            used = lanes(any(table.offsets.any() for table in tables))
            sums, current, sound = used.play(tables, rounds, ThreadTeam(cores))
            results = results_of_lanes(used, tables, sums, current)
        for value in leaves(results).values():
            sound &= np.isfinite(value).reshape(-1, len(some)).all(axis=0)
        games = np.flatnonzero(sound)
        yield start + games, map_leaves(partial(_rows, games), results)


def _rows(games: Ints, name: str, by_game: NDArray[Any]) -> NDArray[Any]:
    return by_game.T[games]


def train_batch(
    payoffs: ArrayLike,
    agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool = False,
    start: StartLike = None,
    seed: int | None = None,
    track: Collection[str] | None = None,
    threads: int | None = None,
) -> Batch:
    """`train(normal_form_game(payoffs[g]), agents, rounds)` for each game `g`, but far sooner."""
    array, rounds = _checked(payoffs), whole_number("rounds", rounds, 1)
    track = [track] if isinstance(track, str) else list(track or ())

    def new_run(game: int) -> Run:
        one = normal_form_game(array[game], name=f"game {game}")
        return Run(
            one, agents, alternate=alternate, start=start, seed=seed, track=track, threads=threads
        )

    first = new_run(0)  # It checks the other arguments.
    if first.gap_name in IS_COARSE:  # The other gaps follow its weights.
        track.append(first.gap_name)
    start, seed = [learner.start for learner in first.learners], None
    pieces: list[tuple[Ints, dict[str, Any]]] = []
    left = np.ones(len(array), bool)
    is_small = math.prod(array.shape[2:]) <= _MOST_COLUMNS * min(array.shape[2:])
    if is_small and not track and (rules := _rules_for_lanes(first, by_seat(first.game, agents))):
        pieces += _in_lanes(array, rules, rounds, alternate, int(threads or available_cores()))
    for games, _ in pieces:
        left[games] = False
    # That leaves also the games that failed in lanes. Alone, their errors name the cause.
    for game in np.flatnonzero(left).tolist():
        try:
            results = results_of_run(new_run(game).advance(rounds), track)
        except Exception as error:
            error.add_note(f"This was game {game} of the batch.")
            raise
        pieces.append((np.array([game]), map_leaves(lambda _, each: np.array([each]), results)))

    order = np.argsort(np.concatenate([games for games, _ in pieces]))
    flat = [leaves(results) for _, results in pieces]
    joined = {name: np.concatenate([each[name] for each in flat])[order] for name in flat[0]}
    return Batch(
        first.agents, rounds, first.alternate, first.seed, **with_leaves(pieces[0][1], joined)
    )
