"""The games on which learning is measured, by short name."""

from functools import cache

import numpy as np

import lrl_agents as lrl


def _poker(ranks: int, **changes: object) -> str:
    """A limit poker that differs from Leduc in `changes`."""
    rules = {"numPlayers": 2, "numRounds": 2, "blind": "1 1", "raiseSize": "2 4"}
    rules |= {"firstPlayer": "1 1", "maxRaises": "2 2", "numSuits": 2, "numRanks": ranks}
    rules |= {"numHoleCards": 1, "numBoardCards": "0 1", "betting": "limit"} | changes
    return "universal_poker(" + ",".join(f"{key}={value}" for key, value in rules.items()) + ")"


def _battleship(width: int, ship: int, shots: int, loss: float) -> str:
    return (
        f"battleship(board_width={width},board_height=2,ship_sizes=[{ship}],ship_values=[1],"
        f"num_shots={shots},loss_multiplier={loss})"
    )


_ONE_ROUND = {"numRounds": 1, "raiseSize": 2, "firstPlayer": 1, "numSuits": 1, "numBoardCards": 0}
_MATRIX = "a 30×25 zero-sum matrix"

ZERO_SUM, GENERAL_SUM = lrl.suite("zero-sum"), lrl.suite("general-sum")

# These two lists were fixed before the default rule was designed, and nothing was fitted to them.
HELD_OUT_ZERO_SUM = {
    "Poker, 5 ranks": _poker(5, raiseSize="1 3", firstPlayer="1 2", maxRaises="2 1"),
    "Poker, 13 ranks, 1 round": _poker(13, blind="1 2", maxRaises=3, **_ONE_ROUND),
    "Poker, 2 hole cards": _poker(3, maxRaises="1 1", numHoleCards=2),
    "Liar's dice, other bids": "liars_dice(dice_sides=4,bidding_rule=reset-quantity)",
    "Goofspiel, by points": "goofspiel(num_cards=4,imp_info=True,returns_type=point_difference,"
    "points_order=ascending)",
    "Blotto, 4 fields": "blotto(coins=6,fields=4)",
    "Oshi-zumo, short": "oshi_zumo(coins=6,size=1,min_bid=1)",
    "Dark Hex": "dark_hex(board_size=2,gameversion=adh)",
    "Battleship, 3×2": _battleship(3, 2, 2, 1.0),
    "Random 30×25": _MATRIX,
}
HELD_OUT_GENERAL_SUM = {
    "Misère Kuhn, 3 players": "misere(game=kuhn_poker(players=3))",
    "Poker, 3 players": _poker(5, numPlayers=3, blind="1 1 1", maxRaises=2, **_ONE_ROUND),
    "Sheriff, 4 items": "sheriff(max_bribe=3,max_items=4,num_rounds=2,item_penalty=3.0)",
    "Goofspiel, total points": "goofspiel(num_cards=4,imp_info=True,returns_type=total_points,"
    "points_order=descending)",
    "Auction, 3 players": "first_sealed_auction(players=3,max_value=5)",
    "Blotto, 3 players, 4 fields": "blotto(players=3,coins=4,fields=4)",
    "Battleship, general-sum": _battleship(2, 1, 2, 2.0),
    "Trade, 3 items": "trade_comm(num_items=3)",
    "Random 12×12": "random_normal_form(actions=12,seed=902)",
    "Random 4×4×4×4": "random_normal_form(players=4,actions=4,seed=903)",
}
LARGER = {"Leduc, 13 ranks": "leduc(ranks=13)", "Liar's dice": "liars_dice"}


@cache
def build(game: str):
    if game != _MATRIX:
        return lrl.load_game(game)
    matrix = np.random.default_rng(901).uniform(-1, 1, (30, 25))
    return lrl.normal_form_game([matrix, -matrix])
