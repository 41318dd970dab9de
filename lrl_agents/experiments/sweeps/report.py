"""Reads cells' results, and makes of a sweep's one table and a plot for each game."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lrl_agents.experiments.measures import Columns
from lrl_agents.experiments.plots.curves import OVERVIEW, Curve, Panel, plot_panels
from lrl_agents.experiments.plots.figures import png_bytes
from lrl_agents.experiments.suites import titles_of
from lrl_agents.experiments.sweeps.cells import Cell
from lrl_agents.experiments.sweeps.playing import Result
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.seats import titled
from lrl_agents.storage.folder import Folder
from lrl_agents.storage.old_welfare import welfare_in

_OVERALL = (
    *("nash_conv", "exploitability", "current_nash_conv"),
    *("cce_gap", "cce_gap_power", "ce_gap", "ce_gap_power"),
)
_IF_TRACKED = ("efce_gap", "efce_gap_power", "efcce_gap", "efcce_gap_power")
_BY_PLAYER = (
    *("regret", "swap_regret", "trigger_regret", "path_length"),
    *("values", "mean_payoff", "average_powers"),
)
PLOTS = "sweep plots"
ALTERNATING = " (alternating)"


def _is_done(result: Result | None) -> bool:
    return result is not None and "error" not in result


def own_measures_in(result: Result) -> dict[str, Any]:
    measures = result["results"].get("measures", {})
    return {name: value for name, value in measures.items() if name != CPU_SECONDS}


def history_in(result: Result) -> Columns:
    """With the gradient evaluations, which a cell from version 0.2 did not count."""
    history, each = result["history"], result.get("gradients_per_round")
    return (
        history | {"gradients": [each * t for t in history["rounds"]]}
        if history and each
        else history
    )


def scalars_in(result: Result) -> dict[str, Any]:
    """The results that are one number for all the players, and the user's own."""
    results, each = result["results"], result.get("gradients_per_round")
    row = {
        "rounds": results["rounds"],
        "gradients": each and each * results["rounds"],
        "seconds": results["seconds"],
        CPU_SECONDS: results.get("measures", {}).get(CPU_SECONDS),
        "largest_regret": _largest(results["regret"]),
        **{key: results[key] for key in _OVERALL},
        "average_power": _largest(results["average_powers"]),
        "welfare": results["welfare"] if "welfare" in results else welfare_in(results),
        **{key: results[key] for key in _IF_TRACKED if results.get(key) is not None},
    }
    for name, value in own_measures_in(result).items():
        is_vector = isinstance(value, list)
        row |= {f"{name}_{i}": x for i, x in enumerate(value)} if is_vector else {name: value}
    return row


def _largest(values: list[Any] | None) -> float | None:
    return None if not values or None in values else max(values)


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
    if cell.lineup.is_named:
        row["label"] = cell.lineup.label
    if cell.game_label:
        row["game_title"] = cell.game_label
    if cell.until is not None:
        row |= {"until": cell.until, "reached_until": result and result.get("reached_until")}
    if result is None or "error" in result:
        return row
    measures = result["results"]
    row |= scalars_in(result)
    for key in _BY_PLAYER:
        row |= {f"{key}_{player}": value for player, value in enumerate(measures.get(key) or ())}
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
            played = (
                cell.game_number,
                row["fingerprint"],
                _kind(cell),
                cell.specs,
                cell.rounds,
                cell.start_seed,
            )
            if (first := firsts.setdefault(played, cell.key)) != cell.key:
                row["repeat_of"] = first
    return rows


def _curves(
    cells: Sequence[Cell], results: Mapping[str, Result], styles: Mapping[Any, int]
) -> list[Curve]:
    """One game's finished cells, with the seeds of each agent together."""
    repeats = {row["cell"] for row in rows_of(cells, results) if "repeat_of" in row}
    kinds: dict[Any, dict[int | None, Cell]] = {}
    for cell in sorted(cells, key=lambda cell: cell.rounds):  # A longer run covers a shorter one.
        if _is_done(results.get(cell.key)) and cell.key not in repeats:
            kinds.setdefault(_kind(cell), {})[cell.seed] = cell
    curves = []
    for kind, by_seed in kinds.items():
        first, done = next(iter(by_seed.values())), [results[x.key] for x in by_seed.values()]
        lineup = first.lineup
        label = _title(lineup.agents, done[0])
        if lineup.is_named:
            label = ", ".join([lineup.label, *map("=".join, lineup.tuned.items())])
        histories = [history_in(result) for result in done]
        curves.append(Curve(label + ALTERNATING * first.alternate, styles[kind], histories))
    return curves


def _kind(cell: Cell) -> tuple[Any, ...]:
    return cell.lineup.label, *cell.lineup.tuned.values(), cell.alternate


class Drawing(NamedTuple):
    """What the plots need of one entry of `games`."""

    number: int
    game: str
    panel: Panel
    """With the game's usual measure."""
    measures: list[str]
    footnote: str


def drawings_of(cells: Sequence[Cell], results: Mapping[str, Result]) -> list[Drawing]:
    games: dict[int, list[Cell]] = {}
    for cell in cells:
        games.setdefault(cell.game_number, []).append(cell)
    firsts = [own[0] for own in games.values()]
    titles = titles_of([x.game_title for x in firsts], [x.game_label for x in firsts])
    styles = {kind: index for index, kind in enumerate(dict.fromkeys(map(_kind, cells)))}
    drawings = []
    for (number, own), title in zip(games.items(), titles, strict=True):
        if done := [result for cell in own if _is_done(result := results[cell.key])]:
            bound = done[0]["results"]["regret_is_upper_bound"]
            panel = Panel(title, "nash_conv", _curves(own, results, styles), bound)
            failed = len(own) - len(done)
            note = f"{title}: {failed} of {len(own)} cells failed and are not shown." * bool(failed)
            measures = [*OVERVIEW, *own_measures_in(done[0])]
            drawings.append(
                Drawing(number, own[0].game_label or own[0].game_title, panel, measures, note)
            )
    return drawings


def write_plots(folder: Folder, drawings: Sequence[Drawing]) -> None:
    for number, game, panel, measures, footnote in drawings:
        panels = (panel._replace(measure=measure) for measure in measures)
        figure = plot_panels([each for each in panels if not each.is_empty], "rounds", footnote)
        name = "_".join(re.findall("[A-Za-z0-9]+", game))[:60]
        folder.write(PLOTS, {f"game{number}-{name}.png": png_bytes(figure)})
