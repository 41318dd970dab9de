"""A run's correlation device, from its trackers or from its save."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.state import Arrays, part_of, under
from lrl_agents.errors import InputError, cause_of, flag, unknown_name
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.measures.correlated.device import CorrelationDevice
from lrl_agents.measures.correlated.fitting import fitted
from lrl_agents.measures.correlated.folding import NEGLIGIBLE
from lrl_agents.measures.correlated.kept_play import KeptPlay
from lrl_agents.measures.correlated.rows import payoff_scales, rows_of
from lrl_agents.play.archive import Archive
from lrl_agents.play.engine import Engine

logger = logging.getLogger(__name__)

_JOINT = "joint_distribution"
TRACKED_FOR = {"cce": _JOINT, "efcce": "efcce_gap", "efce": "efce_gap", "ce": "swap_regret"}
_AGREEMENT = 1e-9


def _arrays(engine: Engine, kept: KeptPlay, power: int) -> Arrays:
    """The device that keeps every gap; and under `cce.`, if that is not exact, one for that gap.

    One that is not exact comes with the `payoffs` that it should have.
    """
    arrays: Arrays = {}
    for concept, (mixture, is_exact) in kept.mixtures(power).items():
        prefix = "cce." if arrays else ""
        if not is_exact:
            gains, payoffs = engine.result("gains_and_payoffs")[power]
            arrays[f"{prefix}payoffs"] = payoffs
            if concept == "cce":
                mixture = fitted(finite(engine.game, "A device"), mixture, gains, payoffs)
        order = np.argsort(-mixture.weights, kind="stable")
        order = order[mixture.weights[order] > NEGLIGIBLE * mixture.weights.sum()]
        arrays[f"{prefix}weights"] = mixture.weights[order]
        arrays[f"{prefix}profiles"] = mixture.rows[np.ix_(order, engine.game.declared_order)]
    return arrays


def devices_to_record(engine: Engine) -> Arrays:
    """One for each weighting under which a gap is reported. A table is recorded as it is."""
    arrays: Arrays = {}
    if engine.kept_play:
        for power in sorted({engine.result(f"{each}_gap_power") for each in TRACKED_FOR} - {None}):
            try:
                arrays |= under(f"device.{power}", _arrays(engine, engine.kept_play, power))
            except Exception as error:  # A game that has failed must not cost the rest of the save.
                logger.warning("The correlation device is not in this save: %s", cause_of(error))
    return arrays


def _from_table(game: FiniteGame, source: Engine | Archive, power: int) -> CorrelationDevice:
    table, shown = source.result(_JOINT), source.result("ce_gap_power")
    if table is None:
        raise InputError("The game failed when this run was saved. Advance it to get its device.")
    if power != (source.result("cce_gap_power") if shown is None else shown):
        sums = source.state.on_demand() if isinstance(source, Engine) else source.saved.checkpoint
        if (name := f"{_JOINT}.{'late_' * (power > 0)}total") not in sums:
            raise InputError("This device was in the run's checkpoint, which is damaged.")
        table = sums[name].reshape(table.shape)
    return CorrelationDevice.of_table(game, table)


def _require_agreement(
    device: CorrelationDevice, concept: str, reported: float, payoffs: Floats
) -> None:
    game, gap = device.game, getattr(device, f"{concept}_gap")
    scales = payoff_scales(game, next(rows_of(game, [device.weights @ device.profiles])))
    misses = np.abs(device.values - payoffs)
    is_off = (misses > _AGREEMENT * (scales + np.abs(payoffs))).any()
    if is_off or abs(gap - reported) > _AGREEMENT * scales.max():
        raise InputError(
            f"This run's play was too varied to keep exactly in bounded memory. What was kept has "
            f"the {concept}_gap {gap:.6g}, where the run has {reported:.6g}, and its payoffs are "
            f"off by {misses.max():.1g}. Pass approximate=True (--approximate) to take it."
        )


def _power(source: Engine | Archive, concept: str) -> int:
    if not isinstance(concept, str) or concept not in TRACKED_FOR:
        raise unknown_name("concept", str(concept), TRACKED_FOR)
    needed = list(dict.fromkeys((_JOINT, TRACKED_FOR[concept])))
    if concept == "ce" and not finite(source.game, "ce").is_normal_form:
        raise InputError("A run has a ce_gap only in a normal-form game. In a tree, try 'efce'.")
    if not set(needed) <= set(source.tracked):
        options = " ".join(f"--track {name}" for name in needed)
        raise InputError(
            f"This run did not keep what the device needs. Train with track={needed} ({options})."
        )
    if not source.rounds:
        raise InputError("This run has played no rounds. Train it first, with run.advance(rounds).")
    if (power := source.result(f"{concept}_gap_power")) is None:
        raise InputError(f"The game failed before this run's {concept}_gap could be measured.")
    return power


def device_of(source: Engine | Archive, concept: str, approximate: bool) -> CorrelationDevice:
    game, power = finite(source.game, "A correlation device"), _power(source, concept)
    arrays: Mapping[str, Any]
    if isinstance(source, Archive):
        arrays = part_of(source.saved.record, f"device.{power}")
    else:
        arrays = _arrays(source, source.kept_play, power) if source.kept_play else {}
    if not arrays:
        return _from_table(game, source, power)
    arrays = part_of(arrays, concept) or arrays
    profiles = arrays["profiles"].take(np.argsort(game.declared_order), axis=1)
    device = CorrelationDevice(game, arrays["weights"], profiles)
    if not flag("approximate", approximate) and "payoffs" in arrays:
        _require_agreement(device, concept, source.result(f"{concept}_gap"), arrays["payoffs"])
    return device
