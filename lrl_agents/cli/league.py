"""`lrl league`."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from lrl_agents.cli import options
from lrl_agents.cli.output import print_json, sigterm_interrupts, status_after, tell
from lrl_agents.errors import InputError
from lrl_agents.experiments.leagues.play import DEFAULT_EPISODES, LeaguePlan
from lrl_agents.interop.loading import load_game
from lrl_agents.learners.importing import imported
from lrl_agents.play.run import DEFAULT_ROUNDS
from lrl_agents.storage.folder import open_folder

Entrants = Annotated[
    list[str],
    typer.Argument(
        metavar="[NAME=]ENTRANT...",
        help="A saved run's directory; a spec such as nash, uniform or cfr+; or FILE.py:OBJECT, "
        "for a policy, a bot or a function.",
    ),
]
Episodes = Annotated[
    int, typer.Option(metavar="N", parser=options.count, help="Deals for each sampled seating.")
]


def _entrant(text: str) -> Any:
    if ".py:" in text:
        return imported(text)
    if "/" not in text.partition(":")[0] and not Path(text).is_dir():
        options.import_learners(None, [text])
    return text


def _named(texts: list[str]) -> dict[str, Any]:
    named = {}
    for text in texts:
        # A sweep's directories have = in their names, and specs have it after their colon.
        parts = None if Path(text).is_dir() else re.fullmatch(r"([^=:/]+)=(.+)", text)
        name, given = parts.groups() if parts else (text, text)
        if name in named:
            raise InputError(f"{name} is entered twice. Give one a name, as in other={given}.")
        named[name] = _entrant(given)
    return named


def league(
    game: options.GameName,
    entrants: Entrants,
    episodes: Episodes = DEFAULT_EPISODES,
    rounds: options.Rounds = DEFAULT_ROUNDS,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the deals.")] = 0,
    confidence: Annotated[float, typer.Option(metavar="P", help="Of the intervals.")] = 0.95,
    exact: Annotated[bool, typer.Option("--exact/--sampled", help="Exact where it can be.")] = True,
    recall: Annotated[bool, typer.Option(help="Whether functions see the past moves.")] = True,
    learner: options.Learners = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Play trained entrants against each other in every seating, and rate them."""
    options.import_learners(learner)
    named = _named(entrants)
    played = (
        load_game(game, add_recall=add_recall, max_nodes=max_nodes)
        if add_recall or max_nodes
        else game
    )
    plan = LeaguePlan(
        played,
        named,
        episodes,
        rounds=rounds,
        seed=seed,
        confidence=confidence,
        exact=exact,
        recall=recall,
    )
    with open_folder(out, overwrite) if out else nullcontext() as folder:
        status = 0
        try:
            with sigterm_interrupts():
                plan.play()
        except KeyboardInterrupt as interrupt:
            status = status_after(interrupt)
        result = plan.result()
        if status:
            done, total = len(result.seatings), len(plan.seatings)
            tell(f"Interrupted with {done:,} of {total:,} seatings finished.")
        try:
            if json:
                print_json(result.summary())
            else:
                print(result)
        finally:  # A closed pipe must not cost the files.
            if folder and result.seatings:
                result.write(folder)
                tell(f"Wrote the tables and heat map to {out}.")
    if status or result.failures:
        raise typer.Exit(status or 1)
