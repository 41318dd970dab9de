"""Tables as plain text."""

from collections.abc import Iterator, Sequence

import numpy as np

from lrl_agents._support.text import printable


def formatted(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(formatted, value))
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(value)


def table_lines(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned columns. No cell is ever cut short, so that no number loses digits."""
    from rich.cells import cell_len

    numeric = [all(not isinstance(row[i], str) for row in rows) for i in range(len(headers))]
    lines = [[formatted(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(line, pads, numeric, strict=True)
        yield "  ".join(pad + cell if right else cell + pad for cell, pad, right in cells).rstrip()
