"""`lrl solve`."""

from lrl_agents.cli import options
from lrl_agents.cli.output import formatted, print_json, print_table, say
from lrl_agents.cli.reports import print_policy
from lrl_agents.interop.loading import load_game
from lrl_agents.measures import solve as exact


def solve(
    game: options.GameName,
    everything: options.Everything = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Find an exact equilibrium of a two-player constant-sum game."""
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes)
    solution = exact.solve(compiled)
    if json:
        results = {"values": solution.values, "nash_conv": solution.nash_conv}
        print_json({"game": compiled.name, **results, "policy": solution.policy.table()})
        return
    say(f"{compiled.name}: an equilibrium, with NashConv {formatted(solution.nash_conv)}")
    say()
    print_table(["Player", "Value"], zip(compiled.player_names, solution.values, strict=True))
    say()
    print_policy(solution.policy, everything)
