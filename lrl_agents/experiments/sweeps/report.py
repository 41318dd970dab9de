"""A sweep's results as one table and a plot for each game."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lrl_agents.experiments.plots.figures import Curve, plot_measures, png_bytes
from lrl_agents.experiments.sweeps.cells import Cell, Result
from lrl_agents.play.seats import titled
from lrl_agents.storage.folder import Folder
from lrl_agents.storage.old_welfare import welfare_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OVERALL = ("cce_gap", "ce_gap", "nash_conv", "exploitability", "current_nash_conv")
_POWERS = ("cce_gap_power", "ce_gap_power")
_BY_PLAYER = ("regret", "swap_regret", "path_length", "values", "mean_payoff", "average_powers")
PLOTS = "sweep plots"
_COLORS, _STYLES = 10, ("-", "--", ":", "-.")


def _setting_columns(seats: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A column for each setting in self-play, and otherwise one for each seat's."""
    if all(each == seats[0] for each in seats):
        return dict(seats[0])
    return {f"{key}_{seat}": each[key] for seat, each in enumerate(seats) for key in each}


def _title(lineup: Sequence[str], result: Result) -> str:
    """The agents, each with the step size that ran."""
    return " vs ".join(map(titled, lineup, result["settings"]))


def _row_of(cell: Cell, result: Result | None) -> dict[str, Any]:
    """A cell's row. Without a result it is pending."""
    row = {
        "cell": cell.key,
        "status": "pending" if result is None else "failed" if "error" in result else "done",
        "error": result and result.get("error"),
        "game": cell.game_name,
        "agents": " vs ".join(cell.specs),
        "seed": cell.seed,
        "alternate": cell.alternate,
        "max_rounds": cell.rounds,
    }
    if cell.until is not None:
        row |= {"until": cell.until, "reached_until": result and result.get("reached_until")}
    if result is None or "error" in result:
        return row
    measures = result["results"]
    row |= {key: measures[key] for key in ("rounds", "seconds")}
    row |= {"largest_regret": max(measures["regret"])} | {key: measures[key] for key in _OVERALL}
    row |= {key: measures[key] for key in _POWERS}
    row["welfare"] = measures["welfare"] if "welfare" in measures else welfare_in(measures)
    for key in _BY_PLAYER:
        row |= {f"{key}_{player}": value for player, value in enumerate(measures[key] or ())}
    return (
        row
        | {"regret_is_upper_bound": measures["regret_is_upper_bound"]}
        | _setting_columns(result["settings"])
        | {"title": _title(cell.specs, result), "fingerprint": result["fingerprint"]}
    )


def rows_of(cells: Sequence[Cell], results: Mapping[str, Result]) -> list[dict[str, Any]]:
    """A row for each cell. One whose seed changed nothing names the cell that it repeats."""
    rows = [_row_of(cell, results.get(cell.key)) for cell in cells]
    firsts: dict[object, str] = {}
    for cell, row in zip(cells, rows, strict=True):
        if cell.seed is not None and row["status"] == "done":
            played = cell.game_number, row["fingerprint"], cell.specs, cell.alternate, cell.rounds
            if (first := firsts.setdefault(played, cell.key)) != cell.key:
                row["repeat_of"] = first
    return rows


def plot_game(cells: Sequence[Cell], results: Mapping[str, Result]) -> "Figure":
    """One game's finished cells. Each seed is a line of its own, and nothing is averaged."""
    done = [(cell, results[cell.key]) for cell in cells if "history" in results.get(cell.key, ())]
    title = cells[0].game_title
    if any(cell.seed is not None for cell, _ in done):
        title += ", a line for each seed"
    if len(done) < len(cells):
        title += f" ({len(cells) - len(done)} of {len(cells)} cells failed and are not shown)"
    kinds, curves = list(dict.fromkeys((cell.lineup, cell.alternate) for cell in cells)), []
    for cell, result in done:
        dashes, color = divmod(kinds.index((cell.lineup, cell.alternate)), _COLORS)
        style = {
            "color": f"C{color}",
            "linestyle": _STYLES[dashes % len(_STYLES)],
            "linewidth": 1.5 if cell.seed is None else 0.9,
        }
        label = _title(cell.lineup, result) + " (alternating)" * cell.alternate
        curves.append(Curve(label, result["history"], style))
    bounds = any(result["results"]["regret_is_upper_bound"] for _, result in done)
    return plot_measures(title, curves, bounds)


def write_plots(folder: Folder, cells: Sequence[Cell], results: Mapping[str, Result]) -> None:
    games: dict[int, list[Cell]] = {}
    for cell in cells:
        games.setdefault(cell.game_number, []).append(cell)
    for number, own in games.items():
        if any("history" in results[cell.key] for cell in own):
            name = "_".join(re.findall("[A-Za-z0-9]+", own[0].game_title))[:60]
            folder.write(PLOTS, {f"game{number}-{name}.png": png_bytes(plot_game(own, results))})
