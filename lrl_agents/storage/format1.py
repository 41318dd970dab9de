"""Reads format 1, whose one file of arrays held the record and the checkpoint together.

The names of arrays here are those that format 1 has on disk. They never change.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lrl_agents._support.state import Arrays, part_of, under
from lrl_agents.games.base import Game
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.storage.packing import require_same_results


def _wrapped(name: str, arrays: Arrays, part: str) -> Arrays:
    """The arrays of a learner inside another. They held its strategy too."""
    own = part_of(arrays, part)
    return _rule_state(name, own, own.pop("strategy"))


def _rule_state(name: str, arrays: Arrays, strategy: Any) -> Arrays:
    """A learner's arrays, under the names that its rule's state has today."""
    if "previous_utility" in arrays:  # A wrapper for eta=theory.
        state = under("inner", _wrapped(name, arrays, "inner"))
        watch = {"rounds": "rounds", "total": "variation", "previous": "previous_utility"}
        state |= under("variation", {new: arrays[old] for new, old in watch.items()})
        if "guesses" in arrays:
            bound, smoothness = np.split(arrays["guesses"], 2)
            return state | {
                "bound": bound,
                "smoothness": smoothness,
                "restarts": arrays["restarts"],
            }
        robust = _wrapped("bm-mwu" if name == "bm-oftrl" else "ogda", arrays, "robust")
        return state | under("robust", robust) | {"tripped_at": arrays["tripped_at"]}
    if name in ("bm-mwu", "bm-oftrl"):
        inner = _wrapped("omwu" if name == "bm-mwu" else "barrier-oftrl", arrays, "inner")
        return under("inner", inner) | {"strategy": strategy}
    state = {
        key.removeprefix("step.").replace(".points", ".0").replace(".shares", ".1"): array
        for key, array in arrays.items()
    }
    return state | {"strategy": strategy} if name in ("omwu", "ogda") else state


def _seat_state(name: str, arrays: Arrays, strategy: Any, strategy_set: StrategySet) -> Arrays:
    if isinstance(strategy_set, EmbeddedSet) and "inner.strategy" in arrays:
        state = _wrapped(name, arrays, "inner")
    else:
        state = _rule_state(name, arrays, strategy)
    return {key: array.astype(np.float64) for key, array in state.items()}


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
        added = {"revision": 1, "resumable": seat["name"] is not None}
        agents.append(seat | added | {"averaging": [*seat["averaging"], 0]})  # No late weights.
        if seat["name"] is not None:
            own, strategy = part_of(state, f"seat{player}"), game.split(state["strategies"])[player]
            own = _seat_state(seat["name"], own, strategy, game.strategy_sets[player])
            checkpoint |= under(f"seat{player}", own)
    results = manifest["results"] | {"changes": []}
    for gap in ("cce_gap", "ce_gap"):
        results[f"{gap}_power"] = None if results[gap] is None else 0
        if f"history.{gap}" in record:
            record[f"history.{gap}_power"] = np.zeros(len(record[f"history.{gap}"]), np.int64)
    return {**manifest, "agents": agents, "results": results}, record, checkpoint
