"""Prints a correlation device."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from lrl_agents.cli.output import counted, formatted, print_table, say
from lrl_agents.measures.correlated.device import CorrelationDevice

_MOST_ROWS = 40


def _advice(row: dict[str, Any]) -> str:
    pairs = [pair for pair in zip(row["actions"], row["probabilities"], strict=True) if pair[1]]
    return pairs[0][0] if len(pairs) == 1 else "  ".join(f"{a}: {p:.3g}" for a, p in pairs)


def _lines(device: CorrelationDevice) -> Iterator[list[Any]]:
    """The likeliest parts come first."""
    for part in np.argsort(-device.weights, kind="stable").tolist():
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
    say(f"The device draws one of {counted(len(device), 'part')}, and advises from it.")
    say()
    columns = game.player_names if game.is_normal_form else ("Player", "Infoset", "Advice")
    lines = _lines(device)
    shown = islice(lines, None if everything else _MOST_ROWS)
    print_table(["Part", "Probability", *columns], shown, most=None)
    if next(lines, None):
        say("... and more; --all prints them.")


def device_as_json(device: CorrelationDevice, concept: str) -> dict[str, Any]:
    gap = f"{concept}_gap"
    return {gap: getattr(device, gap), **json.loads(b"".join(device.as_json()))}
