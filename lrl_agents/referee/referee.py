"""Runs the episodes of an OpenSpiel game for every environment: chance, legality and rewards."""

import copy
import operator
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from lrl_agents._support.text import printable
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.interop.openspiel.copying import make_copyable
from lrl_agents.interop.openspiel.failures import GameCode, quietly
from lrl_agents.interop.openspiel.moves import (
    CHANCE,
    NO_ACTION,
    SIMULTANEOUS,
    listed_outcomes,
    samples_chance,
    stuck,
)
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.measures.correlated.mediator import Mediator
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.observations import Observation, Observer
from lrl_agents.referee.rendering import frame
from lrl_agents.referee.sampling import Stream, draw, random_stream

RENDER_MODES = ["ansi", "human", "rgb_array"]
FORFEITED = (
    "An action outside action_mask forfeited an episode. "
    "Pass illegal='raise' to make that an error."
)
_CLONES_POINT_TO_THEIR_SOURCE = "morpion_solitaire"


def _checked(kind: str, value: Any, choices: Sequence[str]) -> Any:
    if value not in choices:
        raise unknown_name(kind, str(value), choices)
    return value


def whole_action(player: int, action: Any) -> int:
    try:
        return operator.index(action)
    except TypeError:
        raise InputError(
            f"The action of player {player} must be a whole number, not {action!r}."
        ) from None


def illegal_action(player: int, action: int, history: list[int], legal: list[int]) -> InputError:
    return InputError(
        f"Player {player} cannot play {action} after {history}. The legal actions are {legal}."
    )


class Referee:
    """Plays chance, and applies the players' actions once it has checked them.

    With `illegal="forfeit"`, an illegal action ends the episode and brings its player's return to
    the game's minimum. The others get nothing more. With `"raise"` it changes nothing, and raises.
    """

    def __init__(
        self,
        source: GameSource,
        *,
        illegal: str = "raise",
        recall: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self.source, self.game = source, source.openspiel
        self._game_code = GameCode(self.game)
        self.players = range(self.game.num_players())
        _checked("rule for illegal actions", illegal, ("forfeit", "raise"))
        self.forfeits = illegal == "forfeit"
        self._render_mode = render_mode and _checked("render mode", render_mode, RENDER_MODES)
        self._recall = recall
        self.chance: Stream = random.Random()
        self.listeners: list[Callable[[Any, int, Sequence[int]], None]] = []
        """Each is told the state, who is to move there, and the move, before it is made."""
        self.state: Any = None
        self.legal: dict[int, list[int]] = {}
        """The legal actions of each player who is to move. Empty once the episode is over."""
        self.offenders: list[int] = []
        """The players whose illegal actions ended the episode."""
        self.mediator: Mediator | None = None

    def advise_from(self, source: object) -> Mediator:
        """Make one draw from this correlation device in each episode. `info` passes it on."""
        if (device := device_in(source)) is None:
            raise InputError(
                f"Expected a correlation device, such as run.correlation_device(), not {source!r}."
            )
        if self.mediator is None:
            device.game.openspiel.check_game(self.game)
            self.mediator = device.mediator()
        elif self.mediator.profiles is not device.profiles:
            raise InputError("All seats share one draw, so they must share one correlation device.")
        return self.mediator

    @cached_property
    def observer(self) -> Observer:
        """Ask for it before `reset`. A table of bots and policies never does."""
        with self._game_code, quietly():
            observer = Observer(self.source, self._recall)
        self.listeners.append(observer.hear)
        return observer

    def __getstate__(self) -> dict[str, Any]:
        make_copyable(self.state)
        return vars(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        shares_game = copy.deepcopy(self.source, memo).openspiel is self.game
        clones_well = self.game.get_type().short_name != _CLONES_POINT_TO_THEIR_SOURCE
        if self.state is not None and shares_game and clones_well:
            memo[id(self.state)] = self.state.clone()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def reset(self, seed: int | None = None) -> None:
        """Start an episode. Without a seed, chance goes on from where it was."""
        if seed is not None:
            self.seed(seed)
        self._begin()
        self._run_to_decision()

    def seed(self, seed: int) -> None:
        self.chance = random_stream(seed, "chance")
        if samples_chance(self.game):
            warnings.warn(
                f"{title(self.game)} draws its own chance moves, so this seed does not fix them. "
                "Set the game's own seed parameter.",
                stacklevel=4,
            )

    def _begin(self) -> None:
        with self._game_code:
            self.state, self.offenders = self.game.new_initial_state(), []
        self._paid = [0.0] * len(self.players)
        if self.mediator:
            self.mediator.restart(self.chance.random())
        if "observer" in vars(self):
            self.observer.forget()

    def _apply(self, mover: int, move: Sequence[int]) -> None:
        for listener in self.listeners:
            listener(self.state, mover, move)
        with self._game_code:
            if mover == SIMULTANEOUS:
                self.state.apply_actions(move)
            else:
                self.state.apply_action(move[0])

    def _run_to_decision(self) -> None:
        state = self.state
        while (mover := state.current_player()) == CHANCE:
            with self._game_code:
                outcomes, probabilities = zip(*listed_outcomes(state), strict=True)
            self._apply(CHANCE, [outcomes[draw(self.chance, probabilities)]])
        if state.is_terminal():
            self.legal = {}
            return
        movers = self.players if mover == SIMULTANEOUS else [mover]
        with self._game_code:
            self.legal = {each: legal for each in movers if (legal := state.legal_actions(each))}
        if not self.legal:
            raise stuck(self.game, state)

    def follow(self, history: Sequence[int]) -> None:
        """Start an episode and replay `history`, chance included."""
        self._begin()
        while (at := len(self.state.history())) < len(history):
            mover = self.state.current_player()
            self._apply(
                mover, history[at : at + (len(self.players) if mover == SIMULTANEOUS else 1)]
            )
        self._run_to_decision()

    def require_episode(self) -> None:
        if self.state is None:
            raise InputError("Call reset() first.")

    def copy_of_state(self) -> Any:
        self.require_episode()
        return self.state.clone()

    def allows(self, player: int, action: Any, may_forfeit: bool = True) -> bool:
        """Whether `action` is legal. It raises unless the answer is yes or the rule is forfeit."""
        number = whole_action(player, action)
        if number not in self.legal[player] and not (self.forfeits and may_forfeit):
            raise illegal_action(player, number, self.state.history(), self.legal[player])
        return number in self.legal[player]

    def play(self, actions: Mapping[int, Any]) -> None:
        """Make one move, given an action for each player in `legal`."""
        self.offenders = [each for each in self.legal if not self.allows(each, actions[each])]
        if self.offenders:
            warnings.warn(FORFEITED, stacklevel=3)
            self.legal = {}
        else:
            mover = self.state.current_player()
            movers = self.players if mover == SIMULTANEOUS else [mover]
            self._apply(mover, [int(actions[i]) if i in self.legal else NO_ACTION for i in movers])
            self._run_to_decision()
        if self._render_mode == "human":
            self.render()

    def returns(self) -> list[float]:
        returns = list(self.state.returns())
        for player in self.offenders:
            returns[player] = self.game.min_utility()
        return returns

    def collect(self, player: int) -> float:
        """What `player` has earned since it last collected.

        `state.rewards()` would lose whatever is paid just before a chance move.
        """
        before, self._paid[player] = self._paid[player], float(self.returns()[player])
        return self._paid[player] - before

    def observe(self, player: int) -> Observation:
        self.require_episode()
        with self._game_code:
            return self.observer.observe(self.state, player, self.legal.get(player, ()))

    def info(self, player: int) -> dict[str, Any]:
        if self.mediator and player in self.legal:
            action = self.mediator.recommendation(self.state, player)
            return {} if action is None else {"recommendation": action}
        return {"illegal_action": True} if player in self.offenders else {}

    def render(self) -> Any:
        return self.rendered(self.state)

    def rendered(self, state: Any) -> Any:
        """The whole state, hidden cards included: as text, as a picture of that, or printed."""
        if self._render_mode is None:
            raise InputError(f"To render, make the environment with a render_mode: {RENDER_MODES}.")
        if state is None:
            self.require_episode()
        text = "\n".join(map(printable, str(state).splitlines()))
        if self._render_mode == "ansi":
            return text
        if self._render_mode == "rgb_array":
            return frame(text)
        print(text)
        return None
