"""Walks a large game in several processes, which draw its branches from one pipe.

`multiprocessing` will not do: it either forks a process that has threads, or imports the user's
script again, which then needs a `__main__` guard.
"""

import gc
import json
import math
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from lrl_agents.interop.openspiel.moves import Chance, choices, make_move, nth_move
from lrl_agents.interop.openspiel.names import game_from
from lrl_agents.interop.openspiel.parts import Found, Part, merged
from lrl_agents.interop.openspiel.strings import Parameters, parameters_of
from lrl_agents.interop.openspiel.walker import Route, Walker

NODES_PER_PROCESS = 200_000
"""Fewer are walked in about the time that a process takes to start."""
_MOST_BRANCHES = 1000  # Their numbers must fit in any system's pipe.
_BRANCHES_PER_PROCESS, _PIECES = 128, 16
_TICKET = 2  # Bytes.
# The package's `__init__` imports far more than a helper needs, so a bare module stands in for it.
_SERVE = f"""
import sys, types
package = sys.modules["lrl_agents"] = types.ModuleType("lrl_agents")
package.__path__ = [{str(Path(__file__).parents[2])!a}]
from {__name__} import serve
serve()
"""


class _Job(NamedTuple):
    parameters: Parameters
    add_recall: bool
    follows_impossible: bool
    estimate: float
    branches: int
    most_nodes: int


class _Share(NamedTuple):
    part: Part
    nodes: int
    skipped: bool


def _branches(game: Any, job: _Job) -> tuple[list[Route], int]:
    """Routes that together reach each leaf once, in order. And how many nodes lie above them."""
    done: list[Route] = []
    open_: deque[tuple[Route, Any, int]] = deque([((), game.new_initial_state(), 0)])
    # Each route lists again the moves of the states along it, which must stay a small cost.
    above, affordable = 0, job.estimate / 2
    chance = Chance(job.follows_impossible)
    while open_ and len(open_) + len(done) < job.branches and affordable > 0:
        route, state, listed = open_.popleft()
        start, stop = route[-1] if route else (0, 1)
        if stop - start > 1:
            pieces = min(_PIECES, stop - start)
            cuts = [start + (stop - start) * piece // pieces for piece in range(pieces + 1)]
            open_.extend(((*route[:-1], span), state, listed) for span in pairwise(cuts))
            affordable -= pieces * listed
            continue
        if route:
            move = nth_move(choices(state, chance)[::-1], start)[::-1]
            make_move(state := state.clone(), move)
        if state.is_terminal() or not (width := math.prod(map(len, choices(state, chance)))):
            done.append(route)
        else:
            open_.append(((*route, (0, width)), state, listed + width + _PIECES))
            above += 1
    return sorted([*done, *(each[0] for each in open_)]), above


def _drawn(tickets: int) -> Iterator[int]:
    while ticket := os.read(tickets, _TICKET):
        yield int.from_bytes(ticket)


def _walk_share(
    game: Any, job: _Job, routes: list[Route], tickets: int, on_branch: Callable[[int], object]
) -> _Share:
    chance = Chance(job.follows_impossible)
    walker, branches, counts = Walker(game, job.add_recall, job.most_nodes, chance), [], []
    for branch in _drawn(tickets):
        on_branch(branch)
        walker.walk(routes[branch])
        branches.append(branch)
        counts.append(walker.counts())
    part = Part(walker.found(), branches, counts, walker.action_lists())
    return _Share(part, walker.nodes, chance.skipped)


def serve() -> None:
    """A helper: tickets come on standard input, and its share goes to standard output."""
    parent, job = int(sys.argv[1]), _Job(*json.loads(sys.argv[2]))
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a game prints must not get in among the results.

    gc.disable()

    def stop_if_orphaned(branch: int) -> None:
        if os.getppid() != parent:
            sys.exit()

    try:
        game = game_from(job.parameters)
        routes, _ = _branches(game, job)
        pickle.dump(_walk_share(game, job, routes, 0, stop_if_orphaned), results, protocol=5)
        results.flush()
    finally:
        deque(_drawn(0), maxlen=0)  # After a failure, the others need not go on.
        os._exit(0)


def _all_shares(
    game: Any, job: _Job, routes: list[Route], helpers: int, on_branch: Callable[[int], object]
) -> list[_Share]:
    with ExitStack() as stack:
        tickets, inlet = os.pipe()
        stack.callback(os.close, tickets)
        with open(inlet, "wb") as file:
            file.write(b"".join(branch.to_bytes(_TICKET) for branch in range(len(routes))))
        outputs: list[Any] = []
        for _ in range(helpers):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(os.getpid()), json.dumps(job)],
                stdin=tickets,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            )
            stack.callback(stack.enter_context(helper).kill)
            outputs.append(helper.stdout)
        return [_walk_share(game, job, routes, tickets, on_branch), *map(pickle.load, outputs)]


def shared_walk(
    game: Any,
    add_recall: bool,
    max_nodes: int,
    chance: Chance,
    estimate: float,
    processes: int,
    show: Callable[[int], object],
) -> tuple[Found, int] | None:
    """What one walker would find, and its nodes. None if anything is amiss.

    A walk in one process then reports the first fault.
    """
    branches = min(_BRANCHES_PER_PROCESS * processes, _MOST_BRANCHES)
    limits = estimate, branches, 2 * max_nodes // processes
    job = _Job(parameters_of(game), add_recall, chance.follows_impossible, *limits)
    try:
        routes, above = _branches(game, job)
        shares = _all_shares(
            game, job, routes, processes - 1, lambda at: show(int(estimate * at / len(routes)))
        )
    except Exception:
        return None
    nodes = above + sum(each.nodes for each in shares) - sum(map(len, routes))
    chance.skipped |= any(each.skipped for each in shares)
    parts = [each.part for each in shares if each.part.branches]
    if nodes > max_nodes or sum(len(part.branches) for part in parts) != len(routes):
        return None
    found = merged(parts, add_recall)
    return found and (found, nodes)
