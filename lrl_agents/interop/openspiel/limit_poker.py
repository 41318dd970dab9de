"""`kuhn(...)` and `leduc(...)` as OpenSpiel games.

With one rank more than players they are OpenSpiel's own. Any other deck gets a Python game that
numbers its cards and actions in the same way.
"""

from typing import Any, Self

import numpy as np
import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.games.finite import default_openspiel_view
from lrl_agents.games.poker.betting import Spot
from lrl_agents.games.poker.limit import LimitPoker
from lrl_agents.interop.openspiel.game_types import sequential_type
from lrl_agents.interop.openspiel.infosets import ListedInfosets
from lrl_agents.interop.openspiel.moves import CHANCE, TERMINAL, replay
from lrl_agents.interop.openspiel.view import OpenSpielView

KUHN_ACTIONS = {"fold": 0, "check": 0, "call": 1, "bet": 1}
LEDUC_ACTIONS = {"fold": 0, "check": 1, "call": 1, "bet": 2, "raise": 2}
_MOST_INFOSETS = 200_000


class _Rules:
    """All that the states of a game share."""

    def __init__(self, poker: LimitPoker) -> None:
        self.poker, self.players = poker, poker.num_players
        self.streets = 1 + (len(poker.tree.hands) > 1)
        self.numbers = KUHN_ACTIONS if self.streets == 1 else LEDUC_ACTIONS
        spots = *poker.betting.decisions, *poker.betting.ends
        self.spots = {sum(spot.history, ()): spot for spot in spots}

    def actions(self, spot: Spot) -> dict[int, str]:
        return {self.numbers[name]: name for name in spot.actions}

    def history(self, node: int, hand: int) -> list[int]:
        """The others hold the lowest cards that they can."""
        spot, board = self.poker.betting.decision(node)
        left = self.poker.cards_left([hand] if board is None else [hand, board])
        others = np.repeat(np.arange(len(left)), left)[: self.players - 1].tolist()
        first, *later = ([self.numbers[name] for name in street] for street in spot.history)
        second = [] if board is None else [board, *later[0]]
        return [*others[: spot.player], hand, *others[spot.player :], *first, *second]

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # OpenSpiel clones a state by deep copies of its attributes.


class _State(pyspiel.State):
    def __init__(self, game: "_Game") -> None:
        super().__init__(game)
        self.rules = game.rules
        self.cards: tuple[int, ...] = ()
        """The players' cards, and then the board."""
        self.line: tuple[str, ...] = ()

    @property
    def spot(self) -> Spot:
        return self.rules.spots[self.line]

    def current_player(self) -> int:
        if len(self.cards) < self.rules.players + self.spot.street:
            return CHANCE
        return self.spot.player if self.spot.actions else TERMINAL

    def is_terminal(self) -> bool:
        return not self.spot.actions

    def _legal_actions(self, player: int) -> list[int]:
        return list(self.rules.actions(self.spot))

    def chance_outcomes(self) -> list[tuple[int, float]]:
        left = self.rules.poker.cards_left(self.cards).tolist()
        deck = sum(left)
        return [(card, copies / deck) for card, copies in enumerate(left) if copies]

    def _apply_action(self, action: int) -> None:
        if action not in self.legal_actions():
            raise InputError(f"Action {action} is not legal after {self.history()}.")
        if self.current_player() == CHANCE:
            self.cards += (action,)
        else:
            self.line += (self.rules.actions(self.spot)[action],)

    def _action_to_string(self, player: int, action: int) -> str:
        if player == CHANCE:
            return f"card {action}"
        return self.rules.actions(self.spot).get(action, f"action {action}")

    def returns(self) -> list[float]:
        if not self.is_terminal():
            return [0.0] * self.rules.players
        hands, board = self.cards[: self.rules.players], self.cards[self.rules.players :]
        strength = self.rules.poker.strength(board[0] if board else None)
        shown = np.where(self.spot.folded, -1, strength[list(hands)])
        wins = shown == shown.max()
        return (wins / wins.sum() * sum(self.spot.paid) - self.spot.paid).tolist()

    def seen_by(self, player: int) -> str:
        board = self.cards[self.rules.players :]
        line = self.spot.line(f"[{board[0] if board else '?'}]")
        return f"Player {player}, card {list(self.cards[player : player + 1])}: {line}"

    def __str__(self) -> str:
        return f"{list(self.cards)} {', '.join(self.line)}"

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()


class _Observer:
    def __init__(self, game: "_Game") -> None:
        cards, steps = game.max_chance_outcomes(), game.max_game_length()
        sizes = {"player": game.num_players(), "card": cards, "board": cards, "actions": 3 * steps}
        self.tensor = np.zeros(sum(sizes.values()), np.float32)
        parts = np.split(self.tensor, np.cumsum(list(sizes.values()))[:-1])
        self.dict = dict(zip(sizes, parts, strict=True))

    def set_from(self, state: _State, player: int) -> None:
        self.tensor.fill(0)
        self.dict["player"][player] = 1
        self.dict["card"][list(state.cards[player : player + 1])] = 1
        self.dict["board"][list(state.cards[state.rules.players :])] = 1
        self.dict["actions"][[3 * i + LEDUC_ACTIONS[name] for i, name in enumerate(state.line)]] = 1

    def string_from(self, state: _State, player: int) -> str:
        return state.seen_by(player)


class _Game(pyspiel.Game):
    def __init__(self, rules: _Rules) -> None:
        poker, ends = rules.poker, rules.poker.betting.ends
        info = pyspiel.GameInfo(
            num_distinct_actions=1 + rules.streets,
            max_chance_outcomes=len(poker.cards_left([])),
            num_players=rules.players,
            min_utility=-max(max(end.paid) for end in ends),
            max_utility=max(sum(end.paid) - max(end.paid) for end in ends),
            utility_sum=0.0,
            max_game_length=max(map(len, rules.spots)),
        )
        super().__init__(sequential_type(f"poker_{poker.fingerprint[:16]}", poker, True), info, {})
        self.rules = rules

    def new_initial_state(self) -> _State:
        return _State(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.players + self.rules.streets - 1

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> _Observer:
        return _Observer(self)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _game_of(rules: _Rules) -> Any:
    players, deck = rules.players, rules.poker.cards_left([]).tolist()
    if deck != [rules.streets] * (players + 1) or not rules.poker.recipe:
        return _Game(rules)
    if rules.streets == 1:
        return pyspiel.load_game("kuhn_poker", {"players": players})
    return pyspiel.load_game("leduc_poker", {"players": players, "suit_isomorphism": True})


def _infosets(game: Any, rules: _Rules, player: int) -> ListedInfosets:
    tree, own = rules.poker.tree, rules.poker.treeplexes[player]
    places = [tree.locate(player, infoset) for infoset in range(own.num_infosets)]
    histories = [rules.history(*place) for place in places]
    spots = (rules.poker.betting.decision(node)[0] for node, _ in places)
    return ListedInfosets(
        [[*replay(game, each)][-1][0].information_state_string(player) for each in histories],
        own.parents,
        own.widths,
        np.array([action for spot in spots for action in rules.actions(spot)]),
        np.concatenate(histories),
        np.array([len(each) for each in histories]),
    )


@default_openspiel_view.register
def _view(poker: LimitPoker) -> OpenSpielView:
    if (infosets := sum(tree.num_infosets for tree in poker.treeplexes)) > _MOST_INFOSETS:
        raise InputError(
            f"{poker.name} has {infosets:,} infosets, and its OpenSpiel form may have at most "
            f"{_MOST_INFOSETS:,}."
        )
    game = _game_of(rules := _Rules(poker))
    return OpenSpielView(game, [_infosets(game, rules, player) for player in poker.players])
