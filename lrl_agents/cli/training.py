"""What `lrl train` and `lrl resume` share: play to a goal, save, and report."""

import shlex
from pathlib import Path

import typer

from lrl_agents._support.progress import progress_bar
from lrl_agents.cli.output import (
    formatted,
    print_json,
    sigterm_interrupts,
    status_after,
    tell,
)
from lrl_agents.cli.reports import print_run
from lrl_agents.errors import InputError
from lrl_agents.experiments.plots.runs import write_report
from lrl_agents.play.run import MOST_ROUNDS_UNTIL, Goal, Run
from lrl_agents.play.writing import run_writer


def draw_beside(run: Run, directory: Path, plots: dict[str, bytes] | None = None) -> bool:
    """Put the plots in the run's own directory, unless it is read-only or in use."""
    try:
        with run_writer(run, directory) as writer:
            write_report(run, writer.folder, plots)
    except (InputError, OSError) as error:
        tell(f"No plot was drawn; lrl show --out draws it elsewhere. {error}")
        return False
    return True


def _print(run: Run, json: bool) -> None:
    print_json(run.summary()) if json else print_run(run)


def play_to(
    run: Run, goal: Goal, out: Path | None, overwrite: bool, checkpoint_every: float, json: bool
) -> None:
    start, status = run.rounds, 0
    try:
        with (
            sigterm_interrupts(),
            progress_bar(
                "Rounds", None if goal.rounds == MOST_ROUNDS_UNTIL else goal.rounds
            ) as bar,
        ):
            run.advance(
                goal.rounds - start,
                until=goal.until,
                on_progress=lambda run: bar(run.rounds),
                out=out,
                overwrite=overwrite,
                checkpoint_every=checkpoint_every,
            )
    except KeyboardInterrupt as interrupt:
        status = status_after(interrupt)
        tell(f"Interrupted after {run.rounds:,} rounds.")
    except Exception as error:
        if run.rounds > start:  # A round or the disk has failed, but the results need not be lost.
            _print(run, json)
            if out and not isinstance(error, OSError):
                tell(f"Its last checkpoint is in {out}.")
        raise
    _print(run, json)
    if not status and goal.until is not None and run.gap > goal.until:
        tell(
            f"The run ended short of --until {goal.until:g}: after {run.rounds:,} rounds "
            f"its {run.gap_name} is {formatted(run.gap)}."
        )
    if out and run.checkpoints:
        if status:
            tell(f"Go on from the last checkpoint with: lrl resume {shlex.quote(str(out))}")
        else:
            draw_beside(run, out)
            tell(f"Saved the run to {out}.")
    if status:
        raise typer.Exit(status)
