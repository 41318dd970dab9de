"""`lrl compare`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from lrl_agents.cli import options
from lrl_agents.cli.output import (
    print_json,
    print_table,
    rounds_bar,
    say,
    sigterm_interrupts,
    status_after,
    tell,
)
from lrl_agents.cli.reports import average_weights, gap_weights, print_notes
from lrl_agents.errors import cause_of
from lrl_agents.experiments.compare import Comparison, set_up_comparison
from lrl_agents.interop.loading import load_game
from lrl_agents.play.run import DEFAULT_ROUNDS
from lrl_agents.storage.folder import open_folder

Updates = Annotated[
    bool | None,
    typer.Option(
        "--alternate/--simultaneous",
        help="One mode for all. Default: simultaneous, and in two-player constant-sum games "
        "the CFR agents and lrl-oftrl also alternate.",
    ),
]


def _print(comparison: Comparison) -> None:
    say(comparison.game.name)
    say()
    headers = [
        "Agent",
        "Rounds",
        "Seconds",
        "Largest regret",
        "CCE gap",
        "Gap weights",
        "NashConv",
        "Last NashConv",
        "Average",
    ]
    rows = [
        [comparison.title(row["agent"]), row["rounds"], f"{row['seconds']:7.3f}"]
        + [None if row["regret"] is None else row["regret"].max()]
        + [row["cce_gap"], gap_weights(row["cce_gap_power"])]
        + [row[key] for key in ("nash_conv", "current_nash_conv")]
        + [average_weights(row["average_powers"])]
        for row in comparison.rows()
    ]
    print_table(headers, rows, most=None)
    print_notes(comparison.runs.values())
    for name, error in comparison.failures.items():
        say(f"Failed: {name}: {cause_of(error)}")


def compare(
    game: options.GameName,
    agent: options.Agents = None,
    learner: options.Learners = None,
    rounds: options.Rounds = DEFAULT_ROUNDS,
    alternate: Updates = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Train several agents on one game, each in self-play, and set the results side by side."""
    options.import_learners(learner, agent)
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes)
    comparison = set_up_comparison(compiled, agent or None, alternate=alternate)
    with open_folder(out, overwrite) if out else nullcontext() as folder:
        try:
            with sigterm_interrupts(), rounds_bar(rounds * len(comparison.runs)) as on_progress:
                comparison.play(rounds, on_progress)
            status = 1 if comparison.failures else 0
        except KeyboardInterrupt as interrupt:
            status = status_after(interrupt)
            tell("Interrupted. The results cover the rounds that each agent reached.")
        try:
            if json:
                print_json({"game": compiled.name, "runs": comparison.rows()})
            else:
                _print(comparison)
        finally:  # A closed pipe must not cost the files.
            if folder:
                comparison.write(folder)
                tell(f"Wrote the history and plots to {out}.")
    if status:
        raise typer.Exit(status)
