"""`lrl match`."""

from lrl_agents._support.files import new_directory
from lrl_agents.cli import options
from lrl_agents.cli.output import print_json, print_table, rounds_bar, say, tell
from lrl_agents.experiments import match as matches
from lrl_agents.experiments.compare import default_field
from lrl_agents.interop.loading import MAX_NODES, load_game
from lrl_agents.play.run import DEFAULT_ROUNDS


def _print(result: matches.Match) -> None:
    say(f"{result.game.name}: {result.rounds:,} rounds")
    seats = result.game.players
    for mode, meaning in matches.MODES.items():
        say()
        say(f"Expected payoffs {meaning}" if mode == "learning" else f"Expected payoffs, {meaning}")
        regret = "Regret" if mode == "learning" else "Gain"
        headers = [f"{title} {seat}" for title in ("Seat", "Payoff", regret) for seat in seats]
        pairings = getattr(result, mode).values()
        print_table(headers, [(*p.agents, *p.payoffs, *p.regret) for p in pairings], most=None)
    if not result.game.multilinear:
        say("Regrets and gains come from gradients, so they are upper bounds.")


def match(
    game: options.GameName,
    agent: options.Agents = None,
    rounds: options.Rounds = DEFAULT_ROUNDS,
    alternate: options.Alternate = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = MAX_NODES,
    json: options.Json = False,
) -> None:
    """Play agents against each other in every seating: while learning, and frozen."""
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes)
    agents = agent or default_field(compiled)[:3]
    if out:
        new_directory(out, overwrite)
    seatings = min(len(agents) ** compiled.num_players, matches.MAX_SEATINGS)
    with rounds_bar(rounds * seatings) as on_progress:
        result = matches.match(
            compiled, agents, rounds, alternate=alternate, on_progress=on_progress
        )
    if json:
        print_json(result.summary())
    else:
        _print(result)
        if alternate:
            say("While alternating, each player meets other strategies: payoffs need not add up.")
    if out:
        result.save(out, overwrite=True)
        tell(f"Wrote the table and heat map to {out}.")
