"""Which games are built from their rules. Tests compare each variant here with its walk."""

from typing import Any

from lrl_agents._support.machine import require_memory
from lrl_agents.games.public_tree.game import BYTES_PER_SEQUENCE
from lrl_agents.interop.openspiel.built.dice import LiarsDice
from lrl_agents.interop.openspiel.built.game import BuiltGame, Rules
from lrl_agents.interop.openspiel.built.leduc import Leduc
from lrl_agents.interop.openspiel.names import is_fixed_by_name
from lrl_agents.interop.openspiel.size import too_large
from lrl_agents.interop.openspiel.strings import title

BUILT_NAMES = ("liars_dice", "leduc_poker")
_MOST_BIDS = 40  # With more, no machine could hold the game, and the walk says so.
_RULES_OF_BIDDING = {"reset-face": True, "reset-quantity": False}


def _rules_of(game: Any) -> Rules | None:
    match game.get_type().short_name, game.get_parameters():
        case "liars_dice", {
            "players": 2,
            "numdice": dice,
            "dice_sides": sides,
            "bidding_rule": rule,
            **others,
        } if not others and rule in _RULES_OF_BIDDING and 0 < 2 * dice * sides <= _MOST_BIDS:
            return LiarsDice(dice, sides, _RULES_OF_BIDDING[rule])
        case "leduc_poker", {
            "players": 2 | 3 as players,
            "action_mapping": False,
            "suit_isomorphism": merged,
            "starting_player": first,
            **others,
        } if not others and 0 <= first < players:
            return Leduc(players, merged, first)
    return None


def built_game(game: Any, max_nodes: int | None) -> BuiltGame | None:
    """None if the game must be walked."""
    if (rules := _rules_of(game)) is None or not is_fixed_by_name(game):
        return None
    if max_nodes is not None and rules.nodes > max_nodes:
        raise too_large(title(game), max_nodes, rules.nodes)
    require_memory(
        f"{title(game)}, with {rules.nodes:.2g} nodes,", rules.sequences * BYTES_PER_SEQUENCE
    )
    return BuiltGame(game, rules)
