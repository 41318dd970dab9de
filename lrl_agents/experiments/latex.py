"""Writes a table of results in LaTeX."""

import math
from collections.abc import Sequence

from lrl_agents._support.text import printable

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row they would belong to the last line break.
)


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def number(value: float | None) -> str:
    """For maths mode, to three figures; or two, beside a power of ten."""
    if value is None or not math.isfinite(value):
        return "-"
    if not value or 0.01 <= abs(value) < 999.5:
        return f"{value + 0.0:#.3g}".removesuffix(".") if value else "0"
    mantissa, exponent = f"{value:.1e}".split("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}"


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]], comment: str) -> str:
    """The cells are LaTeX already. It needs the package booktabs."""
    head, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
    begin = rf"\begin{{tabular}}{{{'l' * len(header)}}}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([f"% {printable(comment)}", *lines, ""])
