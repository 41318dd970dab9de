"""A figure that a journal accepts, however it is saved. Importing this imports Matplotlib."""

from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


class PrintFigure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Embeds TrueType fonts. Publishers refuse Matplotlib's default, Type 3."""
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)
