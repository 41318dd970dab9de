"""What `compare` returns: its runs, tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lrl_agents._support.files import PathLike
from lrl_agents._support.text import csv_bytes
from lrl_agents.errors import InputError, flag, unknown_name
from lrl_agents.experiments import latex
from lrl_agents.experiments.measures import (
    GAINS,
    GAPS,
    column_of,
    last_power,
    quartiles,
    title_of,
    without_rounding,
)
from lrl_agents.experiments.plots.curves import OVERVIEW, Curve, Panel, plot_panels
from lrl_agents.experiments.plots.figures import pdf_bytes, png_bytes
from lrl_agents.experiments.sweeps.report import history_in, own_measures_in
from lrl_agents.experiments.trials import Entry
from lrl_agents.games.base import Game
from lrl_agents.learners.base import LATE_POWER
from lrl_agents.measures.history import flat_rows
from lrl_agents.play.run import Run
from lrl_agents.play.seats import titled
from lrl_agents.storage.folder import Folder, open_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_JOB = "comparison"
_RAISED = str.maketrans("0123456789.", "⁰¹²³⁴⁵⁶⁷⁸⁹˙")


def _weights(power: float) -> str:
    return "t" + f"{power:g}".translate(_RAISED)


def _uniform(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every row gets every column."""
    columns = dict.fromkeys(key for row in rows for key in row)
    return [columns | row for row in rows]


@dataclass(frozen=True, repr=False)
class Comparison:
    entries: list[Entry]
    single: bool
    """Whether it was given one game, and not a list. Then keys are names, and not (game, name)."""
    powers: Sequence[float]
    """Those of the averages from which every agent chose."""
    on_cpu: bool
    failures: dict[Any, Exception] = field(default_factory=dict)
    """What stopped a run early, under the key of `runs`, with any settings and seed."""

    def key(self, entry: Entry, suffix: str = "") -> Any:
        return entry.name + suffix if self.single else (entry.game_name, entry.name + suffix)

    @property
    def games(self) -> dict[str, Game]:
        return {entry.game_name: entry.game for entry in self.entries}

    @property
    def game(self) -> Game:
        if len(self.games) > 1:
            raise AttributeError("This comparison has several games. See its `games`.")
        return self.entries[0].game

    @property
    def runs(self) -> dict[Any, Run]:
        """Each agent's run, with its best settings and the first seed."""
        return {self.key(entry): entry.best.run for entry in self.entries if entry.best.run}

    def _legend(self, entry: Entry) -> str:
        trial = entry.trials[0]
        is_plain = len(trial.cells[0].specs) == 1 and "eta" not in trial.cells[0].lineup.tuned
        if trial.cells[0].lineup.is_named or not (is_plain and trial.furthest):
            return entry.label
        spec, mark, number = entry.label.partition(" #")
        return titled(spec, trial.furthest[0]["settings"][0]) + mark + number

    def title(self, name: str) -> str:
        """An agent's name, with the step size that ran unless it has a label of your own."""
        entry = {entry.name: entry for entry in self.entries}[name]
        return name.replace(entry.label, self._legend(entry), 1)

    def rows(self, *, every_run: bool = False) -> list[dict[str, Any]]:
        """Scalars: a row for each game, agent and order of updates, with its best settings.

        With `every_run`, a row for each setting and seed too.
        """
        if every_run:
            return _uniform([row for entry in self.entries for row in entry.rows_of_runs()])
        return _uniform([entry.row() for entry in self.entries])

    def _panel(
        self, game: str, measure: str | None, alternate: bool | None
    ) -> tuple[Panel, dict[str, Entry]]:
        """Each agent under its better order of updates; and by label, which that was."""
        entries = [entry for entry in self.entries if entry.game_name == game]
        has_both = len({entry.alternate for entry in entries}) > 1
        labels = list(dict.fromkeys(entry.label for entry in entries))
        wanted = [entry for entry in entries if alternate in (None, entry.alternate)]
        measure = measure or (wanted or entries)[0].measure
        curves, chosen = [], {}
        for style, label in enumerate(labels):
            own = [x for x in wanted if x.label == label]
            own = [x for x in own if quartiles(x.best.histories, measure) is not None]
            if own:
                by = measure if column_of(measure) in (*GAPS, *GAINS) else None
                chosen[label] = entry = min(own, key=lambda x: x.best.rank(by or x.measure))
                best = entry.best
                power = last_power(best.histories, measure)
                notes = [
                    ("alt" if entry.alternate else "sim") * (has_both and alternate is None),
                    "" if power is None else _weights(power),
                    entry.shown_settings,
                    "" if best.is_finished else "failed" if best.error else "unfinished",
                ]
                note = ", ".join(filter(None, notes))
                curves.append(Curve(self._legend(entry), style, best.histories, note))
        bound = not entries[0].game.multilinear
        return Panel(entries[0].game_title, measure, curves, bound), chosen

    def _panels(
        self, measure: str | None, alternate: bool | None
    ) -> list[tuple[Panel, dict[str, Entry]]]:
        alternate = None if alternate is None else flag("alternate", alternate)
        panels = [self._panel(game, measure, alternate) for game in self.games]
        columns = {name for x in self.entries for each in x.best.histories for name in each}
        if columns and not any(chosen for _, chosen in panels):
            if measure is None or measure in columns:
                raise InputError(
                    f"No run with alternate={alternate} has {measure or 'been played'}."
                )
            raise unknown_name("measure of these runs", str(measure), columns)
        return [each for each in panels if each[1]]

    def _method(self, alternate: bool | None) -> str:
        """How the agents were treated, for a caption."""
        orders = {x.alternate for x in self.entries if alternate in (None, x.alternate)}
        text = "Simultaneous updates." if True not in orders else "Alternating updates."
        if len(orders) > 1:
            text = "Each agent has the better of simultaneous (sim) and alternating (alt) updates."
        tuned_by = dict.fromkeys(title_of(x.measure, []) for x in self.entries if x.best.tuned)
        tuning = f" Settings are tuned for each game by: {' or '.join(tuned_by)}." * bool(tuned_by)
        if any(entry.best_is_at_edge for entry in self.entries):
            tuning += " A * marks one at the edge of its grid."
        return f"{text} {self.averaging_note}{tuning}"

    @property
    def averaging_note(self) -> str:
        if not self.powers:
            return "Each agent averages in its own way, with the weight tⁿ on round t."
        specs = (spec for entry in self.entries for spec in entry.trials[0].cells[0].specs)
        fixed = " unless its spec sets one" * any("average=" in spec for spec in specs)
        weights = " or ".join(", ".join(map(_weights, self.powers)).rsplit(", ", 1))
        return (
            f"Every point has the best average{fixed}, with round t weighted by {weights}; "
            f"in correlated gaps, by {_weights(0)} or {_weights(LATE_POWER)}."
        )

    def _in_python(self) -> list[str]:
        """The agents whose times say more about their language than their method."""
        slow = {x.label: None for x in self.entries if any(r["in_python"] for r in x.best.furthest)}
        return [*slow] if len(slow) < len({entry.label for entry in self.entries}) else []

    def plot(
        self,
        against: str = "rounds",
        measure: str | None = None,
        *,
        alternate: bool | None = None,
        width: float | None = None,
        columns: int | None = None,
    ) -> "Figure":
        """One measure on each game, against "rounds", "gradients" or "seconds".

        The default is the one that settings are tuned by, or for a single game an overview. Each
        agent appears under its better order of updates, unless `alternate` names one. `width` is in
        inches, so that the text keeps its size on the page.
        """
        panels = [panel for panel, _ in self._panels(measure, alternate)]
        if self.single and measure is None:
            (game,) = self.games
            own = (name for x in self.entries[0].best.furthest for name in own_measures_in(x))
            names = dict.fromkeys([*OVERVIEW, *(panel.measure for panel in panels), *own])
            panels = [self._panel(game, name, alternate)[0] for name in names]
        footnote = self._method(alternate) + " Under a panel: what was chosen for the last point."
        if str(against).endswith("seconds") and (slow := self._in_python()):
            footnote += f" In Python, and not compiled as the others are: {', '.join(slow)}."
        shown = [panel for panel in panels if panel.curves]
        return plot_panels(shown, against, footnote, self.on_cpu, width, columns)

    def latex(self, measure: str | None = None, *, alternate: bool | None = None) -> str:
        """The last points of `plot` as a booktabs table, with a row for each game.

        Games with different measures come in parts, each under its own header.
        """
        panels = self._panels(measure, alternate)
        labels = {entry.label: self._legend(entry) for entry in self.entries}
        has_both = alternate is None and len({entry.alternate for entry in self.entries}) > 1
        parts: dict[str, list[list[str]]] = {}
        for panel, chosen in panels:
            cells = _latex_cells(panel.measure, chosen, has_both)
            header = [*map(latex.escaped, [panel.measure_title, *labels.values()])]
            row = [latex.escaped(panel.game), *(cells.get(label, "--") for label in labels)]
            parts.setdefault(panel.measure_title, [header]).append(row)
        rounds = self.entries[0].trials[0].cells[0].rounds
        comment = (
            f"After {rounds:,} rounds. {self._method(alternate)}"
            + " A dagger marks alt." * has_both
        )
        return latex.tabular([*parts.values()], latex.escaped(comment))

    def _history_rows(self) -> list[dict[str, Any]]:
        rows = []
        for entry in self.entries:
            for cell, result in entry.best.results.items():
                if result.get("history"):
                    named = {"game": entry.game_name, "agent": entry.name, "seed": cell.seed}
                    step = {"eta": result["settings"][0].get("eta")}
                    rows += [named | row | step for row in flat_rows(history_in(result))]
        return rows

    def write(self, folder: Folder) -> None:
        tables = {
            "results.csv": self.rows(),
            "runs.csv": self.rows(every_run=True),
            "history.csv": self._history_rows(),
        }
        files = {name: csv_bytes(rows) for name, rows in tables.items()}
        folder.write(_JOB, files | {"table.tex": self.latex().encode()})
        for axis in ("rounds", "gradients", "seconds"):
            png = png_bytes(figure := self.plot(axis))
            figure.set_layout_engine(None)  # It is laid out, and any engine costs one more drawing.
            folder.write(_JOB, {f"by_{axis}.png": png, f"by_{axis}.pdf": pdf_bytes(figure)})

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write the rows and histories as CSV, `table.tex`, and each figure as PDF and PNG."""
        with open_folder(directory, overwrite) as folder:
            self.write(folder)

    def __repr__(self) -> str:
        labels = ", ".join(dict.fromkeys(entry.label for entry in self.entries))
        games = self.entries[0].game_name if self.single else f"{len(self.games)} games"
        return f"<Comparison of {labels} on {games}>"


def _latex_cells(measure: str, chosen: dict[str, Entry], mark_order: bool) -> dict[str, str]:
    """By label. Among gaps, the smallest and those level with it are bold."""
    values = {
        label: curves[1]
        for label, entry in chosen.items()
        if entry.best.is_finished
        and (curves := quartiles(entry.best.histories, measure)) is not None
    }
    rounded = {label: without_rounding(curve)[-1] for label, curve in values.items()}
    is_contest = column_of(measure) in GAPS and len(values) > 1
    least = latex.number(min(rounded.values())) if is_contest else None
    cells = {label: "failed" if x.best.error else "unfinished" for label, x in chosen.items()}
    for label, curve in values.items():
        is_rounding = curve[-1] and not rounded[label]
        entry, text = (
            chosen[label],
            r"$\approx 0$" if is_rounding else f"${latex.number(curve[-1])}$",
        )
        cells[label] = rf"{{\boldmath{text}}}" if latex.number(rounded[label]) == least else text
        cells[label] += r"\textsuperscript{$\,\dagger$}" * (mark_order and entry.alternate)
        if tuned := entry.shown_settings:
            cells[label] += rf" {{\scriptsize({latex.escaped(tuned)})}}"
    return cells
