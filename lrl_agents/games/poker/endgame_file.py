"""Reads the files of the Libratus endgames: `-round`, `-board`, `-pot` and `-reach`."""

import json
import re
from pathlib import Path
from typing import Any

from lrl_agents._support.files import PathLike
from lrl_agents.errors import InputError
from lrl_agents.games.poker.cards import HANDS, parse_cards

_KEYS = ("round", "board", "pot", "reach")
_MOST_BYTES = 2**22


def _numbers(key: str, text: str, count: int) -> list[float]:
    numbers = []
    for word in text.split():
        try:
            numbers.append(float(word))
        except ValueError:
            raise InputError(f"-{key} has {word[:30]!r}, which is not a number like 0.5.") from None
    if len(numbers) != count:
        raise InputError(f"-{key} has {len(numbers):,} numbers, and needs {count:,}.")
    return numbers


def _parse(text: str) -> dict[str, Any]:
    before, *parts = re.split(r"(?<!\S)-([A-Za-z]+)", re.sub(r"#[^\r\n]*", "", text))
    keys = [key.lower() for key in parts[::2]]
    if before.strip() or sorted(keys) != sorted(_KEYS):
        found = repr(before.split()[0][:30]) if before.strip() else " ".join(f"-{k}" for k in keys)
        raise InputError(
            f"It must have -round, -board, -pot and -reach once each, but has {found or 'none'}."
        )
    fields = dict(zip(keys, parts[1::2], strict=True))
    board, (street,) = fields["board"].strip(), _numbers("round", fields["round"], 1)
    if len(parse_cards(board)) != street + 1:
        raise InputError(f"Round {street:g} does not go with the board {board}.")
    (pot,), reach = _numbers("pot", fields["pot"], 1), _numbers("reach", fields["reach"], 2652)
    return {
        "board": board,
        "pot": pot,
        "range0": reach[: len(HANDS)],
        "range1": reach[len(HANDS) :],
    }


def read_endgame(file: PathLike) -> dict[str, Any]:
    """The arguments of `holdem` that the file gives."""
    try:
        with Path(file).expanduser().open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError("It is far too long.")
        return _parse(data.decode(json.detect_encoding(data), errors="replace"))
    except (OSError, TypeError, ValueError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error
        raise InputError(f"Cannot read {file} as an endgame. {cause}") from None
