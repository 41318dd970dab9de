"""`lrl sweep`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from lrl_agents._support.progress import progress_bar
from lrl_agents.cli import options
from lrl_agents.cli.output import (
    counted,
    print_json,
    print_table,
    say,
    sigterm_interrupts,
    status_after,
    tell,
)
from lrl_agents.cli.reports import gap_weights
from lrl_agents.experiments.sweeps import sweep as sweeps

File = Annotated[Path, typer.Argument(metavar="FILE.toml", help="The grid of runs.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Keep the results here. Default: FILE-results, beside FILE."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Processes on this machine. Default: one a core.")
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="For each cell. Default: one.")]

_COLUMNS = {
    "game": "Game",
    "title": "Agents",
    "seed": "Seed",
    "alternate": "Alternate",
    "rounds": "Rounds",
    "largest_regret": "Largest regret",
    "cce_gap": "CCE gap",
    "gap_weights": "Gap weights",
    "nash_conv": "NashConv",
}
_IF_TRACKED = {"efce_gap": "EFCE gap", "efcce_gap": "EFCCE gap"}


def _print(result: sweeps.Sweep) -> None:
    if done := [row for row in result.rows if row["status"] == "done"]:
        shown = [
            row
            | {"seed": None if row["seed"] is None else str(row["seed"])}
            | {"alternate": "yes" if row["alternate"] else "no"}
            | {"gap_weights": gap_weights(row["cce_gap_power"])}
            for row in done
        ]
        tracked = {
            k: v for k, v in _IF_TRACKED.items() if any(row.get(k) is not None for row in done)
        }
        columns = _COLUMNS | tracked
        print_table([*columns.values()], ([row.get(key) for key in columns] for row in shown))
        if any(row["regret_is_upper_bound"] for row in done):
            say("In convex games, regret, gaps and NashConv are upper bounds.")
        if short := sum(row.get("reached_until") is False for row in done):
            say(f"{counted(short, 'cell')} ran out of rounds before reaching until.")
        say()
    say(
        f"{counted(len(result.rows), 'cell')}: {len(done):,} done "
        f"({result.skipped:,} of them earlier), {len(result.failures):,} failed."
    )
    for row in result.failures:
        say(f"Failed: {row['agents']} on {row['game']}: {row['error']}")


def sweep(
    file: File,
    out: Out = None,
    workers: Workers = None,
    threads: Threads = None,
    scheduler: options.Scheduler = None,
    learner: options.Learners = None,
    json: options.Json = False,
) -> None:
    """Run a grid of games, agents, settings and seeds. Running it again skips finished cells."""
    options.import_learners(learner)
    try:
        with sigterm_interrupts(), ExitStack() as stack:
            bars: list[Callable[[int], None]] = []

            def on_progress(finished: int, total: int) -> None:
                if not bars:
                    bars.append(stack.enter_context(progress_bar("Cells", total)))
                bars[0](finished)

            result = sweeps.sweep(
                file,
                out,
                workers=workers,
                threads=threads,
                scheduler=scheduler,
                on_progress=on_progress,
            )
    except KeyboardInterrupt as interrupt:
        tell("Interrupted. Finished cells are kept; run the same command to go on.")
        raise typer.Exit(status_after(interrupt)) from None
    print_json(result.summary()) if json else _print(result)
    tell(f"The table and plots are in {result.directory}.")
    if result.failures:
        raise typer.Exit(1)
