"""The range of a game's tensors, which OpenSpiel does not declare."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyspiel

from lrl_agents.interop.openspiel.moves import child, choices, samples_chance
from lrl_agents.interop.openspiel.names import identity, runs_python
from lrl_agents.interop.openspiel.size import estimate_nodes

UNIT_GAMES = """
    amazons bargaining battleship blackjack blotto breakthrough bridge catch checkers chess
    cliff_walking clobber colored_trails connect_four coop_box_pushing crazy_eights dark_hex
    dark_hex_ir deep_sea dots_and_boxes dou_dizhu euchre first_sealed_auction gin_rummy go gomoku
    goofspiel hanabi havannah hearts hex kuhn_poker laser_tag latent_ttt leduc_poker lewis_signaling
    liars_dice lines_of_action markov_soccer mnk negotiation nim nine_mens_morris oh_hell oshi_zumo
    othello oware pathfinding pentago phantom_ttt pig sheriff skat tic_tac_toe tiny_bridge_2p
    tiny_bridge_4p tiny_hanabi trade_comm twixt y
""".split()  # noqa: SIM905
"""Under any parameters, the tensor that an environment shows of these lies between 0 and 1."""
_OUR_ONE_HOT_GAMES = re.compile(r"(gambit|poker)_[0-9a-f]{16}")
_CHECKERS = 15
_MOST_MEASURED = 5_000


def _measured(game: Any, tensor: Callable[[Any, int], Sequence[float]]) -> tuple[float, float]:
    low, high, states = 0.0, 1.0, [game.new_initial_state()]
    for _ in range(2 * _MOST_MEASURED):
        if not (state := states.pop()).is_chance_node():
            seen = np.array([tensor(state, player) for player in range(game.num_players())])
            low, high = seen.min(initial=low), seen.max(initial=high)
        if not state.is_terminal():
            options = choices(state)
            states += [child(state, options, each) for each in range(math.prod(map(len, options)))]
        if not states:
            return low, high
    return -math.inf, math.inf


def tensor_bounds(game: Any, tensor: Callable[[Any, int], Sequence[float]]) -> tuple[float, float]:
    """They take in 0 and 1. Only a large game that is not known here is left unbounded."""
    name, parameters = identity(game)
    if isinstance(game, pyspiel.NormalFormGame) or _OUR_ONE_HOT_GAMES.fullmatch(name):
        return 0, 1
    if name in (*UNIT_GAMES, "backgammon", "universal_poker") and not runs_python(game):
        if name == "universal_poker":  # Its tensors hold the sizes of the bets.
            return 0, max(1, *map(int, parameters["stack"].split()), -game.min_utility())
        return 0, _CHECKERS if name == "backgammon" else 1
    with suppress(Exception):  # A game may be playable although its states cannot be cloned.
        if not samples_chance(game) and estimate_nodes(game, 16, _MOST_MEASURED) <= _MOST_MEASURED:
            return _measured(game, tensor)
    return -math.inf, math.inf
