"""`lrl compare`."""

from contextlib import nullcontext
from typing import Annotated, Any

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
from lrl_agents.cli.reports import gap_weights, print_notes
from lrl_agents.errors import cause_of
from lrl_agents.experiments.comparison import Comparison
from lrl_agents.experiments.contest import Contest
from lrl_agents.experiments.suites import SUITES
from lrl_agents.experiments.sweeps.dispatch import checked_workers
from lrl_agents.experiments.sweeps.report import own_measures_in
from lrl_agents.play.run import DEFAULT_ROUNDS
from lrl_agents.play.seats import distinct_labels
from lrl_agents.storage.folder import open_folder

Games = Annotated[
    list[str],
    typer.Argument(
        metavar="GAME", help=f"Game strings, .efg or .nfg files, or suites: {', '.join(SUITES)}."
    ),
]
Agents = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="SPEC",
        help="A spec, or LABEL=SPEC. Repeat it for more. 'omwu:eta=[0.1,1]' tunes a setting.",
    ),
]
Updates = Annotated[
    bool | None,
    typer.Option(
        "--alternate/--simultaneous",
        help="One order for all. Default: both in two-player constant-sum games, "
        "and simultaneous in others.",
    ),
]
Measure = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="What to tune by and draw. Default: NashConv, or the CCE gap."
    ),
]
Seeds = Annotated[
    int | None, typer.Option(metavar="N", help="How many, for --start random and for {seed}.")
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="For each run. Default: one.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Processes. Default: just this one.")
]

_COLUMNS = {
    "tuned": "Tuned",
    "rounds": "Rounds",
    "cpu_seconds": "CPU seconds",
    "largest_regret": "Largest regret",
    "cce_gap": "CCE gap",
    "cce_gap_power": "Gap weights",
    "efce_gap": "EFCE gap",
    "efcce_gap": "EFCCE gap",
    "nash_conv": "NashConv",
    "average_power": "Average",
    "current_nash_conv": "Last NashConv",
}


def _labelled(texts: list[str] | None) -> list[str] | dict[str, str] | None:
    """A label ends at an `=` that comes before any `:`."""
    pairs = [
        text.split("=", 1) if "=" in text.partition(":")[0] else [text] for text in texts or ()
    ]
    if all(len(pair) == 1 for pair in pairs):
        return texts or None
    labels = distinct_labels([pair[0] for pair in pairs])
    return dict(zip(labels, (pair[-1] for pair in pairs), strict=True))


def _shown(key: str, value: Any) -> Any:
    if key == "cpu_seconds" and value is not None:
        return float(f"{value:.3g}")
    return gap_weights(value) if key.endswith("_power") else value


def _print(comparison: Comparison) -> None:
    rows = comparison.rows()
    results = [result for entry in comparison.entries for result in entry.best.furthest]
    own = {name for result in results for name in own_measures_in(result)}
    titles = _COLUMNS | {key: key for key in rows[0] if {key, key.rpartition("_")[0]} & own}
    for game in comparison.games:
        shown = [row for row in rows if row["game"] == game]
        keys = [key for key in titles if any(row.get(key) is not None for row in shown)]
        seeds = max(row.get("seeds") or 1 for row in shown)
        say(game + f", medians over {seeds} seeds" * (seeds > 1))
        say()
        body = [
            [comparison.title(x["agent"]), *(_shown(key, x[key]) for key in keys)] for x in shown
        ]
        print_table(["Agent", *map(titles.__getitem__, keys)], body, most=None)
        say()
    say(comparison.averaging_note)
    if any(row.get("tuned_at_edge") for row in rows):
        say("Some best settings are at the edge of their grid, so a wider one may do better.")
    print_notes(comparison.runs.values())
    for key, error in comparison.failures.items():
        say(f"Failed: {key if comparison.single else ': '.join(key)}: {cause_of(error)}")


def compare(
    games: Games,
    agent: Agents = None,
    learner: options.Learners = None,
    rounds: options.Rounds = DEFAULT_ROUNDS,
    alternate: Updates = None,
    averaging: options.Averaging = "best",
    measure: Measure = None,
    start: options.Start = None,
    seeds: Seeds = None,
    track: options.Track = None,
    record_every: options.RecordEvery = None,
    workers: Workers = None,
    scheduler: options.Scheduler = None,
    threads: Threads = None,
    device: options.Device = "cpu",
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Train several agents on equal terms, each in self-play, and set the results side by side."""
    options.import_learners(learner)
    checked_workers(workers, scheduler, 1)
    table = {
        "games": games[0] if len(games) == 1 else games,
        "agents": _labelled(agent),
        "rounds": rounds,
        "alternate": alternate,
        "averaging": averaging,
        "start": start,
        "seeds": seeds,
        "track": track,
        "record_every": record_every,
        "threads": threads,
        "device": device,
        "add_recall": add_recall,
        "max_nodes": max_nodes,
    }
    contest = Contest(table, measure)
    comparison = contest.comparison
    with open_folder(out, overwrite) if out else nullcontext() as folder:
        try:
            with sigterm_interrupts(), rounds_bar(contest.total_rounds) as on_progress:
                contest.play(workers, scheduler, on_progress)
            status = 1 if comparison.failures else 0
        except KeyboardInterrupt as interrupt:
            status = status_after(interrupt)
            tell("Interrupted. The results cover the rounds that each agent reached.")
        try:
            if json:
                name = {"game": comparison.game.name} if comparison.single else {}
                print_json(name | {"games": [*comparison.games], "runs": comparison.rows()})
            else:
                _print(comparison)
        finally:  # A closed pipe must not cost the files.
            if folder:
                comparison.write(folder)
                tell(f"Wrote the tables and figures to {out}.")
    if status:
        raise typer.Exit(status)
