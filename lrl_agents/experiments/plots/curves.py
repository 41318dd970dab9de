"""Draws agents' learning curves in a grid of panels, at the size of a printed page."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lrl_agents.errors import InputError, number_in, unknown_name, whole_number
from lrl_agents.experiments.measures import GAPS, Columns, column_of, quartiles, title_of
from lrl_agents.experiments.plots.figures import (
    MOST_STYLES,
    line_style,
    log_x_axis,
    log_y_axis,
    new_figure,
    plot_text,
)
from lrl_agents.experiments.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AXES = {
    "rounds": ("rounds", "Rounds"),
    "gradients": ("gradients", "Gradient evaluations"),
    "seconds": ("cpu_seconds", "Processor seconds"),
    "cpu_seconds": ("cpu_seconds", "Processor seconds"),
    "wall_seconds": ("seconds", "Wall-clock seconds"),
}
OVERVIEW = ("regret", "cce_gap", "nash_conv", "current_nash_conv", "efce_gap", "efcce_gap")
"""The panels for a single game, as far as its runs have them."""
_INCHES = 7.0
_NARROWEST_PANEL, _WIDEST_PANEL = 1.35, 4.5
_MOST_COLUMNS = 4
_POINTS, _NOTE_POINTS = 8, 6
_SEEDS = "Lines are medians over the seeds, and bands span the quartiles."


class Curve(NamedTuple):
    label: str
    style: int
    histories: Sequence[Columns]
    """One for each seed."""
    note: str = ""
    """What was chosen for it in this panel."""


class Panel(NamedTuple):
    game: str
    measure: str
    curves: Sequence[Curve]
    upper_bound: bool

    @property
    def measure_title(self) -> str:
        histories = [history for curve in self.curves for history in curve.histories]
        return title_of(self.measure, histories, self.upper_bound)

    @property
    def is_empty(self) -> bool:
        return all(quartiles(curve.histories, self.measure) is None for curve in self.curves)


def _columns_for(texts: Sequence[str], inches: float, points: float) -> int:
    """How many entries of a legend fit side by side, in rows of equal length."""
    ems = [3.3 + 0.52 * max(map(len, text.split("\n"))) for text in texts]
    for rows in range(1, len(texts)):
        columns = np.array_split(ems, math.ceil(len(texts) / rows))
        if points * sum(map(max, columns)) <= 72 * inches:
            return len(columns)
    return 1


def _draw(axes: Any, panel: Panel, column: str) -> list[tuple[Curve, Any]]:
    drawn = []
    for curve in panel.curves:
        if (y := quartiles(curve.histories, panel.measure)) is None:
            continue
        if (x := quartiles(curve.histories, column)) is None:
            raise InputError(f"{curve.label} has no {column}: an earlier version played it.")
        style = line_style(curve.style)
        if len(curve.histories) > 1:
            axes.fill_between(x[1], y[0], y[2], color=style["color"], alpha=0.18, linewidth=0)
        marker = "." if np.isfinite(y[1]).sum() < 3 else ""
        (line,) = axes.plot(x[1], y[1], linewidth=1.2, marker=marker, **style)
        drawn.append((curve, line))
    return drawn


def _write_notes(axes: Any, drawn: Sequence[tuple[Curve, Any]], inches: float) -> int:
    """Under the panel, where they hide no curve. Returns how many lines they take."""
    from matplotlib.transforms import offset_copy

    notes = {line: plot_text(curve.note, int(inches * 15)) for curve, line in drawn if curve.note}
    if not notes:
        return 0
    columns = _columns_for([*notes.values()], inches - 0.05, _NOTE_POINTS)
    below = offset_copy(
        axes.transAxes, axes.figure, y=-11 - 9 * bool(axes.get_xlabel()), units="points"
    )
    place = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5 - 0.14 / inches, 0),
        "bbox_transform": below,
    }
    spacing = {"labelspacing": 0.15, "columnspacing": 0.8, "handletextpad": 0.4, "borderpad": 0}
    style = {"ncols": columns, "fontsize": _NOTE_POINTS, "handlelength": 2.2, "frameon": False}
    axes.legend(notes.keys(), notes.values(), **place, **spacing, **style)
    return math.ceil(len(notes) / columns) * max(1 + each.count("\n") for each in notes.values())


def _layout(count: int, inches: float | None, columns: int | None) -> tuple[int, int, float]:
    """The rows, the columns, and a panel's width."""
    total = _INCHES if inches is None else number_in("width", inches, 2, 50)
    if columns is None:
        most = 2 if count == 4 else _MOST_COLUMNS
        columns = math.ceil(count / math.ceil(count / min(most, int(total / _NARROWEST_PANEL))))
    columns = min(whole_number("columns", columns, 1), count)
    if total / columns < 1:
        raise InputError(f"{columns} columns need a width of at least {columns} inches.")
    width = total / columns if inches else min(total / columns, _WIDEST_PANEL)
    return math.ceil(count / columns), columns, width


def plot_panels(
    panels: Sequence[Panel],
    against: str,
    footnote: str = "",
    on_cpu: bool = True,
    inches: float | None = None,
    columns: int | None = None,
) -> "Figure":
    """Either one game's measures, or one measure for each game."""
    if against not in _AXES:
        if against in GAPS:
            raise InputError(f"{against} is no axis. Write measure={against!r}.")
        raise unknown_name("axis", str(against), _AXES)
    if against == "seconds" and not on_cpu:
        against = "wall_seconds"
    (column, x_label), count = _AXES[against], max(len(panels), 1)
    rows, columns, width = _layout(count, inches, columns)
    figure, grid = new_figure("", rows, columns, (width, 1))
    one_game = len({panel.game for panel in panels}) == 1
    y_labels = [panel.measure_title for panel in panels]
    lines: dict[tuple[int, str], Any] = {}
    note_lines = [0] * rows
    for index, (axes, panel) in enumerate(zip(grid.flat, panels, strict=False)):
        drawn = _draw(axes, panel, column)
        lines |= {(curve.style, curve.label): line for curve, line in drawn}
        log_x_axis(axes, x_label * (index + columns >= count))
        log_y_axis(axes, column_of(panel.measure) in GAPS)
        title = y_labels[index] if one_game else panel.game
        axes.set_title(plot_text(title, int(width * 14)), fontsize=_POINTS, pad=3)
        if not one_game and (index % columns == 0 or y_labels[index] != y_labels[index - 1]):
            axes.set_ylabel(plot_text(y_labels[index], int(width * 13)))
        axes.tick_params(which="both", labelsize=_POINTS - 1, length=2, pad=1.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(_POINTS - 1)
            axis.get_offset_text().set_fontsize(_POINTS - 1)
            axis.labelpad = 1
        note_lines[index // columns] = max(
            note_lines[index // columns], _write_notes(axes, drawn, width)
        )
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    shape = 0.65 if rows < 5 else 0.47  # The standard suite must fit on a page.
    height = 0.15 + rows * (0.35 + shape * width) + 0.11 * sum(note_lines)
    named = sorted(lines)[:MOST_STYLES]
    if len(named) < len(lines):
        footnote += f" The legend names {len(named)} of the {len(lines):,} lines."
    if names := [plot_text(label, 60) for _, label in named]:
        across = _columns_for(names, width * columns - 0.5, _POINTS * 1.4)
        figure.legend(
            [lines[key] for key in named],
            names,
            title=plot_text(panels[0].game, int(width * columns * 11)) if one_game else None,
            loc="outside upper center",
            ncols=across,
            fontsize=_POINTS,
            handlelength=3.2,
            frameon=False,
        )
        height += 0.2 * (math.ceil(len(names) / across) + one_game)
    has_bands = any(len(curve.histories) > 1 for panel in panels for curve in panel.curves)
    if footnote := f"{footnote} {_SEEDS * has_bands}".strip():
        wrapped = plot_text(footnote, int(width * columns * 20), lines=12)
        figure.supxlabel(wrapped, fontsize=_NOTE_POINTS)
        height += 0.12 * (1 + wrapped.count("\n"))
    figure.set_figheight(height)
    return with_fonts(figure)
