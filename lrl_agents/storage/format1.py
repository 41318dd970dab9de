"""Reads format 1, whose one file of arrays held the record and the checkpoint together.

The names of arrays here are those that format 1 has on disk. They never change.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lrl_agents._support.state import Arrays, part_of, under
from lrl_agents.games.base import Game
from lrl_agents.storage.packing import require_same_results


def migrate_seat(name: str, settings: Mapping[str, Any], arrays: Arrays) -> Arrays:
    """A format 1 seat's arrays, as today's learner `name` keeps them."""
    return arrays


def _average(manifest: Mapping[str, Any], state: Arrays, game: Game) -> Any:
    """Of the ledger's one or two averages, the one that the results were measured on."""
    results = manifest["results"]
    if not results["rounds"]:
        return state["strategies"]
    first_powers = [seat["averaging"][0] for seat in manifest["agents"]]
    prefix = "ledger." if results["average_powers"] == first_powers else "ledger.second_"
    return state[f"{prefix}strategy"] / np.repeat(state[f"{prefix}weight"], np.diff(game.offsets))


def upgrade(
    manifest: Mapping[str, Any], arrays: Arrays, game: Game
) -> tuple[dict[str, Any], Arrays, Arrays]:
    """The manifest, the record and the checkpoint that format 2 would have held."""
    state = part_of(arrays, "state")
    record = {name: array for name, array in arrays.items() if not name.startswith("state.")}
    record["strategies.average"] = _average(manifest, state, game)
    require_same_results(manifest["game"], game, manifest["results"], record["strategies.average"])
    record["strategies.current"] = state["strategies"]
    if "joint_distribution" in manifest["tracked"] and manifest["results"]["rounds"]:
        total = state["joint_distribution.total"]
        shape = np.maximum(np.diff(game.offsets) - 1, 1)
        record["joint_distribution"] = (total / total.sum()).reshape(shape)

    checkpoint = {name: array for name, array in state.items() if not name.startswith("seat")}
    if game.multilinear and not state["ledger.payoff"].any():
        # Its earnings were the payoffs. Today they leave out any offset, which this sum keeps.
        checkpoint["ledger.payoff"] = state["ledger.earned"] + state["ledger.recent_earned"]
    agents = []
    for player, seat in enumerate(manifest["agents"]):
        agents.append(seat | {"revision": 1, "resumable": seat["name"] is not None})
        if seat["name"] is not None:
            own = migrate_seat(seat["name"], seat["settings"], part_of(state, f"seat{player}"))
            checkpoint |= under(f"seat{player}", own)
    results = manifest["results"] | {"changes": []}
    return {**manifest, "agents": agents, "results": results}, record, checkpoint
