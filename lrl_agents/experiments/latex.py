"""Writes a table of results in LaTeX."""

import math
import re
import unicodedata
from collections.abc import Sequence

from lrl_agents._support.text import printable

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row they would belong to the last line break.
)
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        [
            "alpha",
            "beta",
            "gamma",
            "delta",
            "varepsilon",
            "zeta",
            "eta",
            "theta",
            "iota",
            "kappa",
            "lambda",
            "mu",
            "nu",
            "xi",
            "pi",
            "rho",
            "sigma",
            "tau",
            "upsilon",
            "varphi",
            "chi",
            "psi",
            "omega",
            "Gamma",
            "Delta",
            "Theta",
            "Lambda",
            "Xi",
            "Pi",
            "Sigma",
            "Phi",
            "Psi",
            "Omega",
        ],
        strict=True,
    )
)
_ESCAPES |= {ord(letter): f"$\\{name}$" for letter, name in _GREEK.items()}


def _raised(found: re.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", found[0].replace("˙", ".").replace("⁻", "-"))
    return f"$^{{{plain}}}$"


def escaped(text: str) -> str:
    """pdfLaTeX reads no Greek letters or raised figures, so they are spelled out too."""
    return re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ˙]+", _raised, printable(text).translate(_ESCAPES))


def number(value: float | None) -> str:
    """For maths mode, to three figures; or two, beside a power of ten."""
    if value is None or not math.isfinite(value):
        return "-"
    if not value or 0.01 <= abs(value) < 999.5:
        return f"{value + 0.0:#.3g}".removesuffix(".") if value else "0"
    mantissa, exponent = f"{value:.1e}".split("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}"


def tabular(parts: Sequence[Sequence[Sequence[str]]], comment: str) -> str:
    """Each part is a header and its rows. All is LaTeX already. It needs the package booktabs."""
    count = len(parts[0][0]) if parts else 1
    lines = [f"% {comment}", rf"\begin{{tabular}}{{@{{}}{'l' * count}@{{}}}}"]
    for index, part in enumerate(parts):
        head, *body = (" & ".join(row) + r" \\" for row in part)
        lines += [r"\midrule" if index else r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
