"""Prints a correlation device."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Ints
from lrl_agents.cli.output import counted, formatted, print_table, say
from lrl_agents.measures.correlated.device import CorrelationDevice

_MOST_ROWS, _LEAST_SHOWN = 40, 1e-6


def _advice(row: dict[str, Any]) -> str:
    least = _LEAST_SHOWN * max(row["probabilities"])
    pairs = [(a, p) for a, p in zip(row["actions"], row["probabilities"], strict=True) if p > least]
    return pairs[0][0] if len(pairs) == 1 else "  ".join(f"{a}: {p:.3g}" for a, p in pairs)


def _lines(device: CorrelationDevice, parts: Ints) -> Iterator[list[Any]]:
    for part in parts.tolist():
        head, rows = [part, device.weights[part]], device.rows(part)
        if device.game.is_normal_form:
            advice = {row["player"]: _advice(row) for row in rows}
            yield [*head, *(advice.get(player) for player in device.game.players)]
        else:
            yield from ([*head, x["player_name"], x["infoset"], _advice(x)] for x in rows)


def print_device(device: CorrelationDevice, concept: str, everything: bool) -> None:
    game, gap = device.game, getattr(device, f"{concept}_gap")
    print_table(["Player", "Value"], zip(game.player_names, device.values, strict=True))
    say()
    say(f"Welfare {formatted(device.welfare)}, {concept.upper()} gap {formatted(gap)}")
    say(f"The device has {counted(len(device), 'part')}. It draws one, and advises from it.")
    say()
    columns = game.player_names if game.is_normal_form else ("Player", "Infoset", "Advice")
    parts = np.argsort(-device.weights, kind="stable")
    if not everything:
        parts = parts[device.weights[parts] > _LEAST_SHOWN * device.weights.max()]
    lines = _lines(device, parts)
    shown = islice(lines, None if everything else _MOST_ROWS)
    print_table(["Part", "Probability", *columns], shown, most=None)
    if next(lines, None) or len(parts) < len(device):
        say("... and more, which are no likelier; --all prints them.")


def device_as_json(device: CorrelationDevice, concept: str) -> dict[str, Any]:
    gap = f"{concept}_gap"
    return {gap: getattr(device, gap), **json.loads(b"".join(device.as_json()))}
