"""Reads the policies of OpenSpiel and of users, and checks every answer."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyspiel

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.forms import GameCheck, in_other_form, keys_in_both_forms
from lrl_agents.interop.openspiel.names import is_turn_based_form
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.interop.openspiel.view import OpenSpielView

_SUM_TOLERANCE = 1e-5

Row = dict[int, float]
"""The probability of each legal action at one infoset."""
Reader = Callable[[Any, int], Row]
"""A policy as a function of a state and a player who is to move there."""


def is_policy(value: object) -> bool:
    return isinstance(value, pyspiel.Policy) or hasattr(value, "action_probabilities")


def distribution(
    answer: Any,
    legal: list[int],
    player: int,
    where: Callable[[], str],
    rounding: float = _SUM_TOLERANCE,
) -> Row:
    """A policy's `answer` as a row over `legal`. `where` describes the infoset, for an error."""
    if not (row := dict(answer)):
        raise InputError(f"The policy has no entry for player {player} at {where()}.")
    probabilities = [row.get(action, 0.0) for action in legal]
    total = sum(probabilities)
    if not (abs(total - 1) < rounding and min(probabilities) >= 0):
        raise InputError(
            f"The policy of player {player} at {where()} is not a distribution over the "
            f"legal actions {legal}: {row}."
        )
    return {action: each / total for action, each in zip(legal, probabilities, strict=True)}


def _entry(table: Mapping[str, Any], keys: list[str]) -> Any:
    return next((table[each] for each in keys if each in table), ())


def _asker(policy: Any) -> Callable[[Any, int], Any]:
    """Asks `policy` about a state, in whichever form of the game it understands."""
    if isinstance(policy, pyspiel.TabularPolicy):
        table = policy.policy_table()
        return lambda state, player: _entry(
            table,
            keys_in_both_forms(state.get_game())(player, state.information_state_string(player)),
        )
    if isinstance(policy, pyspiel.Policy):  # Its subclasses hide the overload that takes a player.
        return lambda state, player: pyspiel.Policy.get_state_policy(policy, state, player)
    if not isinstance(game := getattr(policy, "game", None), pyspiel.Game):
        return policy.action_probabilities
    check, turn_based = GameCheck(game), is_turn_based_form(game)

    def ask(state: Any, player: int) -> Any:
        if check(state.get_game()) != turn_based:
            state = in_other_form(state, player, game)
        return policy.action_probabilities(state, player)

    return ask


def checked_reader(policy: Any) -> Reader:
    """Any OpenSpiel policy, with every answer checked. It needs no compiled game."""
    if not is_policy(policy):
        raise InputError(f"Expected an OpenSpiel policy, not {type(policy).__name__}.")
    ask = _asker(policy)

    def read(state: Any, player: int) -> Row:
        try:
            answer = ask(state, player)
        except (KeyError, pyspiel.SpielError):
            answer = ()
        legal = state.legal_actions(player)
        return distribution(answer, legal, player, lambda: f"the history {state.history()}")

    return read


def rows_of_table(view: OpenSpielView, table: Mapping[str, Any], player: int) -> Iterator[Row]:
    both_keys = keys_in_both_forms(view.game)
    # Such a table does not name its game, and a larger game's keys can include all of this one's.
    known = {
        name
        for seat, infosets in enumerate(view.infosets)
        for key in infosets.keys
        for name in both_keys(seat, key)
    }
    for key, entry in table.items():
        if entry and key not in known:
            raise InputError(
                f"The policy and the game differ: {title(view.game)} has no infoset {key!r}."
            )
    infosets = view.infosets[player]
    for infoset, key in enumerate(infosets.keys):
        entry = _entry(table, both_keys(player, key))
        yield distribution(entry, infosets.legal_actions(infoset), player, key.__repr__)
