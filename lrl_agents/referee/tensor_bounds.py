"""The range of a game's tensors, which OpenSpiel does not declare."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyspiel

from lrl_agents.interop.openspiel.moves import child, choices, samples_chance
from lrl_agents.interop.openspiel.names import game_from, identity, runs_python
from lrl_agents.interop.openspiel.size import estimate_nodes
from lrl_agents.interop.openspiel.strings import Parameters

UNIT_GAMES = """
    amazons antichess banqi bargaining battleship blackjack blotto breakthrough bridge
    capture_the_flag catch checkers chess chinese_checkers cliff_walking clobber colored_trails
    connect_four coop_box_pushing crazy_eights crazyhouse cursor_go dark_chess dark_hex dark_hex_ir
    deep_sea dots_and_boxes dou_dizhu einstein_wurfelt_nicht euchre first_sealed_auction gin_rummy
    go gomoku goofspiel hanabi havannah hearts hex hive kriegspiel kuhn_poker laser_tag latent_ttt
    leduc_poker lewis_signaling liars_dice lines_of_action markov_soccer mnk negotiation nim
    nine_mens_morris oh_hell oshi_zumo othello oware pathfinding pentago phantom_ttt pig rbc
    repeated_game repeated_leduc_poker sheriff shogi skat snake solitaire spades tic_tac_toe
    tiny_bridge_2p tiny_bridge_4p tiny_hanabi trade_comm twixt ultimate_tic_tac_toe xiangqi y
""".split()  # noqa: SIM905
"""Under any parameters, the tensor that an environment shows of these lies between 0 and 1."""
_OUR_ONE_HOT_GAMES = re.compile(r"(gambit|poker)_[0-9a-f]{16}")
_TILES = [2**power for power in range(2, 18)]
"""Those that can end a game of 2048. No larger one fits on its board."""
_COUNTING_GAMES: dict[str, Callable[[Any, Parameters], float]] = {
    "2048": lambda game, given: given["max_tile"] if given["max_tile"] in _TILES else _TILES[-1],
    "backgammon": lambda game, given: 15,
    "maedn": lambda game, given: 4,
    "mancala": lambda game, given: game.max_game_length(),
    "phantom_go": lambda game, given: given["board_size"] ** 2,
    "quoridor": lambda game, given: given["wall_count"],
    "universal_poker": lambda game, given: max(
        -game.min_utility(), *map(int, given["stack"].split())
    ),
    "yacht": lambda game, given: given["num_dice"],
}
"""The largest count in their tensors: of pieces, moves, walls or chips."""
_SAME_TENSORS = "add_noise", "cached_tree", "misere", "start_at", "zerosum"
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


def _known_top(game: Any) -> float | None:
    name, parameters = identity(game)
    if isinstance(game, pyspiel.NormalFormGame) or _OUR_ONE_HOT_GAMES.fullmatch(name):
        return 1
    if name not in (*UNIT_GAMES, *_COUNTING_GAMES, *_SAME_TENSORS) or runs_python(game):
        return None
    if name in _SAME_TENSORS:
        return _known_top(game_from(game.get_parameters()["game"]))
    return max(1, _COUNTING_GAMES[name](game, parameters)) if name in _COUNTING_GAMES else 1


def tensor_bounds(game: Any, tensor: Callable[[Any, int], Sequence[float]]) -> tuple[float, float]:
    """They take in 0 and 1. Only a large game that is not known here is left unbounded."""
    if top := _known_top(game):
        return 0, top
    with suppress(Exception):  # A game may be playable although its states cannot be cloned.
        if not samples_chance(game) and estimate_nodes(game, 16, _MOST_MEASURED) <= _MOST_MEASURED:
            return _measured(game, tensor)
    return -math.inf, math.inf
