"""`lrl match`."""

from contextlib import nullcontext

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
from lrl_agents.errors import cause_of
from lrl_agents.experiments import match as matches
from lrl_agents.experiments.contest import default_field
from lrl_agents.interop.loading import load_game
from lrl_agents.play.run import DEFAULT_ROUNDS
from lrl_agents.storage.folder import open_folder

_ALTERNATING = "While alternating, each player meets other strategies: payoffs need not add up."


def _print(result: matches.Match) -> None:
    say(f"{result.game.name}: {result.rounds:,} rounds")
    seats = result.game.players
    for mode, meaning in matches.MODES.items():
        say()
        say(f"Expected payoffs {meaning}" if mode == "learning" else f"Expected payoffs, {meaning}")
        regret = "Regret" if mode == "learning" else "Gain"
        headers = [f"{title} {seat}" for title in ("Seat", "Payoff", regret) for seat in seats]
        pairings = getattr(result, mode).values()
        rows = [(*map(result.titles.get, p.agents), *p.payoffs, *p.regret) for p in pairings]
        print_table(headers, rows, most=None)
    if not result.game.multilinear:
        say("Regrets and gains come from gradients, so they are upper bounds.")
    for seating, error in result.failures.items():
        say(f"Failed: {' vs '.join(seating)}: {cause_of(error)}")


def match(
    game: options.GameName,
    agent: options.Agents = None,
    learner: options.Learners = None,
    rounds: options.Rounds = DEFAULT_ROUNDS,
    alternate: options.Alternate = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Play agents against each other in every seating: while learning, and frozen."""
    options.import_learners(learner, agent)
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes)
    plan = matches.MatchPlan(compiled, agent or default_field(compiled)[:3], rounds, alternate)
    result, seatings = plan.result, len(plan.seatings)
    with open_folder(out, overwrite) if out else nullcontext() as folder:
        try:
            with sigterm_interrupts(), rounds_bar(rounds * seatings) as on_progress:
                plan.play(on_progress)
            status = 1 if result.failures else 0
        except KeyboardInterrupt as interrupt:
            status = status_after(interrupt)
            tell(f"Interrupted with {len(result.learning):,} of {seatings:,} seatings finished.")
        try:
            if json:
                print_json(result.summary())
            else:
                _print(result)
                if alternate:
                    say(_ALTERNATING)
        finally:  # A closed pipe must not cost the files.
            if folder and result.learning:
                result.write(folder)
                tell(f"Wrote the table and heat map to {out}.")
    if status:
        raise typer.Exit(status)
