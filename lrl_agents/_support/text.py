"""Keeps users' names plain text in terminals, plots and spreadsheets."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def jsonable(value: Any) -> Any:
    """`value` in JSON's types. A number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_bytes(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(jsonable(value), indent=indent).encode() + b"\n"


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return jsonable(value)
    text = printable(value)
    # A spreadsheet would run a cell that starts with one of these as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_bytes(rows: Iterable[Mapping[str, object]]) -> bytes:
    """The rows under the union of their keys. Missing and non-finite values stay empty."""
    rows = list(rows)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()
