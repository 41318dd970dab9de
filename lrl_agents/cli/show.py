"""`lrl show`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from lrl_agents.cli import options
from lrl_agents.cli.correlation import device_as_json, print_device
from lrl_agents.cli.grid import Node, grid_as_json, print_grid
from lrl_agents.cli.output import formatted, print_json, print_table, say, tell
from lrl_agents.cli.reports import print_policy, print_run, print_solution, require_listed
from lrl_agents.cli.training import draw_beside
from lrl_agents.errors import InputError
from lrl_agents.experiments.plots.figures import png_bytes
from lrl_agents.experiments.plots.grids import plot_grid
from lrl_agents.experiments.plots.runs import write_report
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.poker.grid import Grid, strategy_grid
from lrl_agents.games.poker.holdem import Holdem
from lrl_agents.games.routing import Routing
from lrl_agents.play.readable_policy import is_listed_unasked
from lrl_agents.play.run import Run
from lrl_agents.play.saving import load_run
from lrl_agents.play.solving import is_solution
from lrl_agents.storage.folder import open_folder

Current = Annotated[
    bool, typer.Option("--current", help="Print the last strategy, and not the average one.")
]
Elsewhere = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Draw the plot here, and not beside the run.")
]
PolicyFile = Annotated[
    Path | None,
    typer.Option("--policy", metavar="FILE", help="Write every infoset's strategies, as JSON."),
]
Concept = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Print the correlation device of cce, efcce, efce or ce."),
]
DeviceFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the correlation device, as JSON.")
]
Approximate = Annotated[
    bool, typer.Option("--approximate", help="Accept a correlation device that lost precision.")
]


def _print_settings(run: Run) -> None:
    lines = {
        f"{label} has " + ", ".join(f"{key}={value}" for key, value in settings.items()): None
        for label, settings in zip(run.agents, run.settings, strict=True)
        if settings
    }
    for line in ("", *lines) if lines else ():
        say(line)


def _print(run: Run, grid: Grid | None, current: bool, everything: bool) -> None:
    if is_solution(run):
        print_solution(run.game, "a saved solution", run.values, run.nash_conv)
        say()
    else:
        print_run(run)
        _print_settings(run)
        say()
        say("The last strategy" if current else "The average strategy")
    if grid:
        print_grid(grid, everything)
        return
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
    result = run.summary()
    if not is_listed_unasked(run.game):
        tell("The policy is too large to print. --policy FILE writes it.")
        return result | {"policy": None}
    if isinstance(run.game, FiniteGame):
        return result | {
            "policy": (run.current_policy if current else run.average_policy)().table()
        }
    return result | {
        "strategies": (run.current_strategies if current else run.average_strategies)()
    }


def show(
    directory: options.RunDirectory,
    node: Node = None,
    current: Current = False,
    everything: options.Everything = False,
    out: Elsewhere = None,
    policy: PolicyFile = None,
    concept: Concept = None,
    device_file: DeviceFile = None,
    approximate: Approximate = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Print a saved run's results and strategy, and draw its plot. The run may still be going."""
    run = load_run(directory)
    if everything:
        require_listed(run.game)
    grid = None
    if isinstance(run.game, Holdem):
        grid = strategy_grid(run.current_policy() if current else run.average_policy(), node or "")
    elif node is not None:
        raise InputError(f"--node is for hold'em spots, and this run is of {run.game.name}.")
    if concept or device_file:
        device = run.correlation_device(concept or "cce", approximate=approximate)
    if device_file:
        device.write(device_file, overwrite=overwrite)
    if policy:
        run.write_policy(policy, overwrite=overwrite)
    with open_folder(out, overwrite) if out else nullcontext() as folder:
        if concept and json:
            print_json(run.summary() | {"correlation_device": device_as_json(device, concept)})
        elif concept:
            print_run(run)
            say()
            print_device(device, concept, everything)
        elif not json:
            _print(run, grid, current, everything)
        elif grid and node is not None:
            print_json(run.summary() | {"grid": grid_as_json(grid)})
        else:
            print_json(_as_json(run, current))
        plots = {"grid.png": png_bytes(plot_grid(grid))} if grid else {}
        if folder:
            write_report(run, folder, plots)
    if run.rounds and (out or draw_beside(run, directory, plots)):
        tell(f"The plots are in {out or directory}.")
