"""`compare`: several agents on several games, each in self-play and on equal terms."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from lrl_agents.errors import flag, hand_over, unknown_name, whole_number
from lrl_agents.experiments.comparison import Comparison
from lrl_agents.experiments.contest import Contest, OnProgress
from lrl_agents.experiments.sweeps.dispatch import checked_workers
from lrl_agents.experiments.sweeps.options import RunOptions
from lrl_agents.interop.loading import GameLike
from lrl_agents.play.run import DEFAULT_ROUNDS
from lrl_agents.play.seats import AgentLike


def compare(
    game: GameLike | Sequence[GameLike] | Mapping[str, GameLike],
    agents: Sequence[AgentLike] | Mapping[str, AgentLike] | None = None,
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    measure: str | None = None,
    seeds: int | Sequence[int] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    on_progress: OnProgress = None,
    **options: Unpack[RunOptions],
) -> Comparison:
    """Train each agent against itself for `rounds` rounds, on a game, a list of them or a suite.

    All agents get the same choice of averages; `averaging="own"` gives each its published one.
    In a two-player constant-sum game all run with simultaneous and with alternating updates, and
    elsewhere with simultaneous ones. `alternate=True` or `False` gives just that order.

    A setting is tuned for each game if it has several values, as in "omwu:eta=[0.1,1]" or in
    `settings`. The lowest `measure` wins: NashConv, or in a general-sum game the CCE gap. With
    trigger-oftrl among the agents, it is the gap that it learns to close.

    `seeds` is a list or a count, for `start="random"` and for `{seed}` in games and specs.
    `seed` is just one.
    `options` are those of `train`. Runs take one thread each, in this process or in `workers`.

    A run that fails is logged and listed in `failures`. If all do, or after Ctrl-C, the
    exception's attribute `comparison` has what was played.
    """
    for key in options.keys() - RunOptions.__annotations__.keys():
        raise unknown_name("option", key, _KEYWORDS)
    checked_workers(workers, scheduler, 1)
    table = {
        "games": game,
        "agents": agents,
        "rounds": whole_number("rounds", rounds, 1),
        "alternate": None if alternate is None else flag("alternate", alternate),
        "settings": settings or {},
        "seeds": seeds,
        "seed": seed,
    }
    contest = Contest(table | {key: x for key, x in options.items() if x is not None}, measure)
    try:
        contest.play(workers, scheduler, on_progress)
        if contest.all_failed:
            raise next(iter(contest.comparison.failures.values()))
    except BaseException as error:
        hand_over(error, "comparison", contest.comparison)
        raise
    return contest.comparison


_KEYWORDS = [*inspect.getfullargspec(compare).kwonlyargs, *RunOptions.__annotations__]
