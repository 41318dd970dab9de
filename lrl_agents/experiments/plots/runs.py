"""Plots of one run."""

from typing import TYPE_CHECKING, Any

from lrl_agents._support.text import csv_bytes
from lrl_agents.errors import InputError
from lrl_agents.experiments.measures import GAPS, title_of
from lrl_agents.experiments.plots.figures import (
    line_style,
    log_x_axis,
    log_y_axis,
    new_figure,
    plot_text,
    png_bytes,
)
from lrl_agents.experiments.plots.fonts import with_fonts
from lrl_agents.experiments.plots.outcomes import plot_outcome
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.trackers import TRACKABLE
from lrl_agents.play.run import Run
from lrl_agents.play.solving import is_solution
from lrl_agents.play.writing import REPORT
from lrl_agents.sets.quadratic_model import EXACT
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.storage.folder import Folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_IN_LEGEND = 10


def _covered_constants(run: Run) -> GameConstants | None:
    """The game's constants, if Theorems 3 and 4 cover the run."""
    covered = not (run.alternate or run.changes) and all(
        label.partition(":")[0].strip().lower() == "lrl-oftrl"
        and settings["eta"] == "theory"
        and settings["tolerance"] <= EXACT
        for label, settings in zip(run.agents, run.settings, strict=True)
    )
    return constants if covered and (constants := run.game.constants()).complete else None


def _draw_bound(run: Run, axes: Any, bound: str, label: str) -> None:
    constants = _covered_constants(run)
    if constants is None:
        raise InputError(
            "The bounds hold only when every seat is lrl-oftrl:eta=theory with exact steps, "
            "updates are "
            "simultaneous, and the game supplies B and L."
        )
    rounds = run.history["rounds"]
    axes.plot(rounds, getattr(constants, bound)(rounds), "k--", label=label)
    log_y_axis(axes)


def _axes_for(run: Run, measure: str, axes: Any) -> Any:
    if measure not in run.history:
        advice = f"Train it with track=[{measure!r}]."
        if measure not in TRACKABLE:
            advice = f"It has: {', '.join(run.history)}."
        advice = advice if run.rounds else "It has no rounds yet."
        raise InputError(f"The run has no {measure} to plot. {advice}")
    if axes is None:
        agents = set(run.titles)
        title = f"{agents.pop()} on {run.game.name}" if len(agents) == 1 else run.game.name
        axes = new_figure(title)[1][0, 0]
    return axes


def _plot_by_player(run: Run, measure: str, axes: Any) -> Any:
    axes, history = _axes_for(run, measure, axes), run.history
    lines = axes.plot(history["rounds"], history[measure], marker="." if run.rounds < 3 else "")
    if len(lines) <= _MOST_IN_LEGEND:
        titles = run.titles
        self_play = len(set(titles)) == 1
        for player, line in enumerate(lines):
            name = run.game.player_names[player] + ("" if self_play else f": {titles[player]}")
            # Matplotlib leaves a label out of the legend if it starts with an underscore.
            line.set_label(" " + plot_text(name, 40))
            line.set(**line_style(player))  # Symmetric players coincide, so dashes matter.
    else:
        for line in lines:
            line.set(color=line_style(0)["color"], linewidth=0.6, alpha=0.5)
        lines[0].set_label(f"Each of {len(lines):,} players")
    return axes


def _finish(axes: Any, label: str) -> "Figure":
    log_x_axis(axes)
    axes.set_ylabel(plot_text(label, 50))
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
    return with_fonts(axes.figure)


def plot_regret(run: Run, axes: Any = None, *, bound: bool = False) -> "Figure":
    """Each player's regret against log rounds, on `axes` or a new figure.

    `bound` adds Theorem 4's bound, for a run that it covers.
    """
    axes = _plot_by_player(run, "regret", axes)
    if bound:
        _draw_bound(run, axes, "regret_bound", " Theorem 4's bound")
    return _finish(axes, "Regret" if run.game.multilinear else "Regret (upper bound)")


def plot_swap_regret(run: Run, axes: Any = None) -> "Figure":
    """Each player's swap regret against log rounds, in a normal-form game."""
    return _finish(_plot_by_player(run, "swap_regret", axes), "Swap regret")


def plot_path_length(run: Run, axes: Any = None, *, bound: bool = False) -> "Figure":
    """The sum of the players' second-order path lengths. `bound` adds Theorem 3's bound."""
    axes, history = _axes_for(run, "path_length", axes), run.history
    axes.plot(history["rounds"], history["path_length"].sum(axis=1), label="All players")
    if bound:
        _draw_bound(run, axes, "path_length_bound", "Theorem 3's bound")
    return _finish(axes, "Second-order path length")


def plot_history(run: Run, measure: str, axes: Any = None) -> "Figure":
    """Any column of the history against log rounds. A vector has a line for each entry."""
    column = run.history.get(measure)
    if column is not None and column.shape[1:] == (run.game.num_players,):
        axes = _plot_by_player(run, measure, axes)
    else:
        axes = _axes_for(run, measure, axes)
        axes.plot(
            run.history["rounds"], column, marker="." if len(run.history["rounds"]) < 3 else ""
        )
    log_y_axis(axes, measure in GAPS)
    is_number = run.history[measure].ndim == 1
    return _finish(axes, title_of(measure, [], not run.game.multilinear) if is_number else measure)


def write_report(run: Run, folder: Folder, drawn: dict[str, bytes] | None = None) -> None:
    """Write `history.csv`, `regret.png`, the other plots that apply, and those `drawn`."""
    figures, history = {}, run.history
    bound = _covered_constants(run) is not None
    if "regret" in history and not is_solution(run):
        figures["regret.png"] = plot_regret(run, bound=bound)
    if "swap_regret" in history:
        figures["swap_regret.png"] = plot_swap_regret(run)
    if "path_length" in history:
        figures["path_length.png"] = plot_path_length(run, bound=bound)
    if "trigger_regret" in history:
        axes = _plot_by_player(run, "trigger_regret", None)
        figures["trigger_regret.png"] = _finish(axes, "Trigger regret")
    for name in filter(history.__contains__, ("efce_gap", "efcce_gap")):
        figures[f"{name}.png"] = plot_history(run, name)
    for name in filter(history.__contains__, run.measures):
        figures[f"measure-{name}.png"] = plot_history(run, name)
    if run.rounds and not isinstance(run.game, FiniteGame) and run.outcome is not None:
        figures["outcome.png"] = plot_outcome(run)
    plots = {name: png_bytes(figure) for name, figure in figures.items()} | (drawn or {})
    folder.write(REPORT, {"history.csv": csv_bytes(history.rows()), **plots})
