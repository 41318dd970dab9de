"""`lrl info`."""

from lrl_agents.cli import options
from lrl_agents.cli.output import formatted, print_json, print_table, say
from lrl_agents.interop.loading import load_game


def info(
    game: options.GameName,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Describe a game: its players, infosets and sequences, and whether it is zero-sum."""
    facts = load_game(game, add_recall=add_recall, max_nodes=max_nodes).summary()
    if json:
        print_json(facts)
        return
    total = facts["constant_sum"]
    kind = (
        "general-sum"
        if total is None
        else f"constant-sum ({formatted(total)})"
        if total
        else "zero-sum"
    )
    say(f"{facts['game']}: {facts['players']:,} player{'s' * (facts['players'] > 1)}, {kind}")
    say()
    keys = ["infosets", "sequences"] if "infosets" in facts else ["dimensions"]
    rows = zip(facts["player_names"], *(facts[key] for key in keys), strict=True)
    print_table(["Player", *map(str.capitalize, keys)], rows)
