"""The standard suites of games, and short names for games in figures and tables."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from lrl_agents.errors import unknown_name
from lrl_agents.interop.loading import names_a_file

_ZERO_SUM = {
    "Kuhn": "kuhn_poker",
    "Leduc": "leduc_poker",
    "Leduc, 4 ranks": "universal_poker(numPlayers=2,numRounds=2,blind=1 1,raiseSize=2 4,"
    "firstPlayer=1 1,maxRaises=2 2,numSuits=2,numRanks=4,numHoleCards=1,numBoardCards=0 1,"
    "betting=limit)",
    "Liar's dice, 4 sides": "liars_dice(dice_sides=4)",
    "Liar's dice, 5 sides": "liars_dice(dice_sides=5)",
    "Goofspiel, 4 cards": "goofspiel(num_cards=4,imp_info=True)",
    "Goofspiel, 5 cards": "goofspiel(num_cards=5,imp_info=True,points_order=descending)",
    "Blotto": "blotto(coins=8)",
    "Oshi-zumo": "oshi_zumo(coins=7,size=2,min_bid=1)",
    "Battleship": "battleship(board_width=2,board_height=2,ship_sizes=[2],ship_values=[1],"
    "num_shots=3,loss_multiplier=1.0)",
}
_GENERAL_SUM = {
    "Kuhn, 3 players": "kuhn_poker(players=3)",
    "Kuhn, 4 players": "kuhn_poker(players=4)",
    "Goofspiel, 3 cards": "goofspiel(num_cards=3,imp_info=True,returns_type=total_points)",
    "Sheriff": "sheriff(item_penalty=1.0,item_value=5.0,max_bribe=2,max_items=10,"
    "num_rounds=2,sheriff_penalty=1.0)",
    "Goofspiel, 3 players": "goofspiel(num_cards=3,imp_info=True,players=3)",
    "Tiny Hanabi": "tiny_hanabi",
    "Auction": "first_sealed_auction(max_value=6)",
    "Blotto, 3 players": "blotto(players=3,coins=5)",
    "Trade": "trade_comm(num_items=4)",
    "Random 20×20": "random_normal_form(actions=20,seed=1)",
    "Random 8×8×8": "random_normal_form(players=3,actions=8,seed=11)",
    "Shapley": "shapley_variant",
}
SUITES = {"zero-sum": _ZERO_SUM, "general-sum": _GENERAL_SUM, "standard": _ZERO_SUM | _GENERAL_SUM}

_KNOWN = {game: name for name, game in SUITES["standard"].items()}
_FAMILIES = {"kuhn_poker": "Kuhn", "leduc_poker": "Leduc", "liars_dice": "Liar's dice"}
_SHORT = 34


def suite(name: str) -> dict[str, str]:
    """The game strings of "zero-sum", "general-sum" or "standard" (both), by short name."""
    if name not in SUITES:
        raise unknown_name("suite", name, SUITES)
    return dict(SUITES[name])


def _parts(game: str) -> tuple[str, list[str]]:
    if names_a_file(game):
        return PurePath(game).stem, []
    if not (found := re.fullmatch(r"([a-z0-9_]+)(?:\((.*)\))?", game)):
        return game, []
    family = _FAMILIES.get(found[1]) or found[1].replace("_", " ").capitalize()
    settings = re.split(r",(?=\s*\w+\s*=)", found[2]) if found[2] else []
    return family, [each.strip() for each in settings if "={seed}" not in each]


def titles_of(games: Sequence[str], labels: Sequence[str | None]) -> list[str]:
    """Short names for the games that have no label. No two become alike.

    A long string keeps only the settings that tell it from the others.
    """
    parts, names = [_parts(game) for game in games], []
    for game, label, (family, settings) in zip(games, labels, parts, strict=True):
        if len(", ".join([family, *settings])) > _SHORT:
            related = [others for name, others in parts if name == family]
            settings = [each for each in settings if not all(each in other for other in related)]
        names.append(label or _KNOWN.get(game.removesuffix("()")) or ", ".join([family, *settings]))
    counts = Counter(names)
    return [name if counts[name] == 1 else game for name, game in zip(names, games, strict=True)]
