"""`lrl show`."""

from pathlib import Path
from typing import Annotated

import typer

from lrl_agents._support.files import new_directory
from lrl_agents.cli import options
from lrl_agents.cli.output import formatted, print_json, print_table, say, tell
from lrl_agents.cli.reports import print_policy, print_run
from lrl_agents.cli.training import draw_beside
from lrl_agents.experiments.plots.runs import write_report
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.routing import Routing
from lrl_agents.play.run import Run
from lrl_agents.play.saved_seats import settings_of
from lrl_agents.play.saving import load_run

Current = Annotated[
    bool, typer.Option("--current", help="Print the last strategy, and not the average one.")
]
Elsewhere = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Draw the plot here, and not beside the run.")
]


def _print_settings(run: Run) -> None:
    lines = {
        f"{seat.label} has " + ", ".join(f"{key}={value}" for key, value in settings.items()): None
        for seat in run.seats
        if (settings := settings_of(seat.learner))
    }
    for line in ("", *lines) if lines else ():
        say(line)


def _print(run: Run, current: bool, everything: bool) -> None:
    print_run(run)
    _print_settings(run)
    say()
    say("The last strategy" if current else "The average strategy")
    if isinstance(run.game, FiniteGame):
        print_policy(run.current_policy() if current else run.average_policy(), everything)
        return
    strategies = run.current_strategies() if current else run.average_strategies()
    if isinstance(run.game, Routing):
        rows = zip(map(str, run.game.arcs), *strategies, strict=True)
        print_table(["Arc", *run.game.player_names], rows, most=None)
        return
    for name, strategy in zip(run.game.player_names, strategies, strict=True):
        say(f"{name}: {formatted(strategy)}")


def _as_json(run: Run, current: bool) -> dict[str, object]:
    result = run.summary() | {"settings": [settings_of(learner) for learner in run.learners]}
    if isinstance(run.game, FiniteGame):
        return result | {
            "policy": (run.current_policy if current else run.average_policy)().table()
        }
    return result | {
        "strategies": (run.current_strategies if current else run.average_strategies)()
    }


def show(
    directory: options.RunDirectory,
    current: Current = False,
    everything: options.Everything = False,
    out: Elsewhere = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Print a saved run's results and strategy, and draw its plot. The run may still be going."""
    run = load_run(directory)
    if out:
        out = new_directory(out, overwrite)
    print_json(_as_json(run, current)) if json else _print(run, current, everything)
    if out:
        write_report(run, out)
    if run.rounds and (out or draw_beside(run, directory)):
        tell(f"The plots are in {out or directory}.")
