"""Seats any kind of agent at a referee's game, behind one interface."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import pyspiel
from open_spiel.python import policy as openspiel_policy
from open_spiel.python import rl_agent
from open_spiel.python.rl_environment import StepType, TimeStep

from lrl_agents.adapters.bot import Bot
from lrl_agents.episodes.agents.pettingzoo import Agent
from lrl_agents.episodes.agents.player import EpisodePlayer, needs_no_tree
from lrl_agents.episodes.time_steps import TimeStepObserver
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.copying import make_copyable
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.interop.openspiel.forms import GameCheck
from lrl_agents.interop.openspiel.moves import SIMULTANEOUS
from lrl_agents.learners.episodes import for_episodes
from lrl_agents.learners.rule import Rule
from lrl_agents.measures.correlated.best import device_in
from lrl_agents.play.policies import for_seat, is_vector, one_or_each, policy_of, shows_only_moves
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.play.seats import Seating, is_uniform, label_of
from lrl_agents.referee.functions import FunctionPlayer
from lrl_agents.referee.referee import Referee
from lrl_agents.referee.sampling import Stream, random_stream


class _Seat:
    """The base of the seats."""

    def __init__(self, agent: Any, player: int, referee: Referee, evaluating: bool) -> None:
        self.agent, self._player, self._referee = agent, player, referee
        self._evaluating = evaluating
        self._prepare()

    def _prepare(self) -> None:
        self._referee.observer  # noqa: B018 - it must watch every episode from the start.

    def begin(self) -> None:
        """An episode is about to start."""

    def act(self) -> Any:
        raise NotImplementedError

    def hear(self, state: Any, mover: int, move: Sequence[int]) -> None:
        """A move is about to be made."""

    def end(self) -> None:
        """The episode is over."""


class _FunctionSeat(_Seat):
    def _prepare(self) -> None:
        super()._prepare()
        self.function = FunctionPlayer(self.agent, self._player, self._referee)

    def act(self) -> Any:
        return self.function.action()


def check_bot_seat(bot: Any, state: Any, player: int) -> None:
    """A C++ bot does not tell its seat. In another's it has no action, and `step` would crash."""
    can_tell = type(bot) is pyspiel.Bot and bot.provides_policy() and bot.is_clonable()
    if can_tell and not bot.clone().get_policy(state):
        raise InputError(
            f"The bot in seat {player} was made for another seat. Make it with player_id={player}."
        )


class _BotSeat(_Seat):
    def _prepare(self) -> None:
        """A bot reads the state."""
        self._has_moved = False

    def begin(self) -> None:
        self.agent.restart()

    def act(self) -> Any:
        if not self._has_moved:
            check_bot_seat(self.agent, self._referee.state, self._player)
            self._has_moved = True
        return self.agent.step(self._referee.state.clone())

    def hear(self, state: Any, mover: int, move: Sequence[int]) -> None:
        if mover == SIMULTANEOUS:
            self.agent.inform_actions(state, move)
        elif mover != self._player:
            self.agent.inform_action(state, mover, move[0])


class _AgentSeat(_Seat):
    @cached_property
    def _stepped(self) -> Any:
        """Our own agents may sit in other environments too."""
        return self.agent.handle() if isinstance(self.agent, EpisodePlayer) else self.agent

    def begin(self) -> None:
        if self._stepped is not self.agent:
            self._stepped.restart()

    def _step(self, done: bool) -> Any:
        seen = self._referee.observe(self._player), self._referee.collect(self._player), done
        return self._stepped.step(*seen, is_evaluation=self._evaluating)

    def act(self) -> Any:
        return self._step(False)

    def end(self) -> None:
        self._step(True)


class _OpenSpielAgentSeat(_AgentSeat):
    """Shows an `rl_agent` a time step at each of its turns and at the end.

    Its first turn is `FIRST`, which has no rewards. Those so far come with its next step.
    """

    def _prepare(self) -> None:
        only = self._player if isinstance(self.agent, EpisodePlayer) else None
        self._observer = TimeStepObserver(self._referee, only)
        self._awaits_reward = False

    def begin(self) -> None:
        super().begin()
        self._is_first, self._paid = True, [0.0] * len(self._referee.players)

    def _step(self, done: bool) -> Any:
        seen, players = self._observer.observations(), len(self._paid)
        if self._is_first and not done:
            # After an episode that was cut short, OpenSpiel's learners read a reward regardless.
            blank = [0.0] * players if self._awaits_reward else None
            step = TimeStep(seen, blank, blank, StepType.FIRST)
        else:
            before, self._paid = self._paid, self._referee.returns()
            rewards = [now - then for now, then in zip(self._paid, before, strict=True)]
            kind = StepType.LAST if done else StepType.MID
            step = TimeStep(seen, rewards, [float(not done)] * players, kind)
        self._is_first, self._awaits_reward = False, not done
        output = self._stepped.step(step, is_evaluation=self._evaluating)
        return None if done else output.action


def _is_search(agent: Any) -> bool:
    """OpenSpiel's C++ searches keep nothing between moves, and play whoever is to move."""
    return isinstance(agent, pyspiel.MCTSBot | pyspiel.ISMCTSBot)


def one_for_each(players: Sequence[int], agents: Any | Sequence[Any]) -> dict[int, Any]:
    """The agents by player. A single spec, run, policy or function takes all these seats."""
    listed = one_or_each(agents, len(players))
    if len(listed) != len(players):
        raise InputError(f"{len(listed)} agents were given for the {len(players)} seats to fill.")
    listed = list(map(for_seat, listed, players))
    stateful = [id(agent) for agent in listed if hasattr(agent, "step") and not _is_search(agent)]
    if len(set(stateful)) < len(stateful):
        raise InputError("A bot or an agent plays one seat. Give a list with one for each.")
    return dict(zip(players, listed, strict=True))


def _check_seat(agent: Any, player: int, game: Any) -> None:
    if isinstance(agent, EpisodePlayer):
        if agent.player_id != player:
            raise InputError(f"The agent for player {agent.player_id} is in seat {player}.")
        if agent.source:
            GameCheck(agent.source.openspiel)(game)


class Table:
    """The agents in some or all of a game's seats.

    An agent is a spec, a policy or what has one, an OpenSpiel bot or `rl_agent`, an object with the
    `step` of `lrl_envs.Agent`, or a function for `FunctionPlayer`. A learner's spec becomes an
    `Agent`, which learns as it plays.
    """

    def __init__(self, referee: Referee, agents: dict[int, Any], evaluating: bool = False) -> None:
        self._referee, self._evaluating = referee, evaluating
        self._makers: dict[int, Callable[[int | None], Any]] = {}
        """For the agents that the table makes itself, a function from a seed to a new one."""
        self._stream: Stream | None = None
        self.seats: dict[int, _Seat] = {}
        for player, agent in agents.items():
            if device_in(agent):
                agent = referee.advise_from(agent).bot(player)
            elif make := self._maker(agent, player):
                self._makers[player], agent = make, make(None)
            else:
                _check_seat(agent, player, referee.game)
            self._seat(agent, player)
        referee.listeners.append(self._tell)

    def _maker(self, agent: Any, player: int) -> Callable[[int | None], Any] | None:
        game = self._referee.game
        if shows_only_moves(agent):  # Our own bots and agents too play as themselves here.
            return None
        if needs_no_tree(agent):
            return partial(Agent, self._referee.source.given, player, agent)
        policy = policy_of(agent)
        if is_uniform(policy):
            policy = openspiel_policy.UniformRandomPolicy(game)
        elif isinstance(policy, str | Rule | SavedPolicy) or is_vector(policy):
            compiled = self._referee.source.compiled
            if (policy := Seating(compiled).policy(for_episodes(policy), player)) is None:
                return partial(Agent, compiled, player, agent)
        if not is_policy(policy):
            return None
        if isinstance(getattr(policy, "game", None), pyspiel.Game):
            GameCheck(policy.game)(game)
        return partial(Bot, policy, player)

    def _seat(self, agent: Any, player: int) -> None:
        if self._evaluating and isinstance(agent, EpisodePlayer):
            agent.require_training()
        make_copyable(agent)
        kind: type[_Seat]
        if isinstance(agent, pyspiel.Bot):
            kind = _BotSeat
        elif isinstance(agent, rl_agent.AbstractAgent):
            kind = _OpenSpielAgentSeat
        elif shows_only_moves(agent):
            kind = _AgentSeat
        elif callable(agent) and not isinstance(agent, type):
            kind = _FunctionSeat
        else:
            raise InputError(
                f"{label_of(agent)} cannot take a seat. Give a spec such as 'uniform', a run, "
                "a policy, a bot, an agent, or a function of observations."
            )
        self.seats[player] = kind(agent, player, self._referee, self._evaluating)

    def _tell(self, state: Any, mover: int, move: Sequence[int]) -> None:
        for seat in self.seats.values():
            seat.hear(state, mover, move)

    def seed(self, seed: int) -> None:
        """Seed chance, and start afresh the agents that the table made itself."""
        self._referee.seed(seed)
        self._stream = None
        for player, make in self._makers.items():
            self._seat(make(seed), player)
        for player, seat in self.seats.items():
            if isinstance(seat, _FunctionSeat):
                seat.function.stream = random_stream(seed, f"bot {player}")

    def draw_from(self, stream: Stream) -> None:
        """Take from `stream` every random choice that `seed` would fix."""
        if stream is not self._stream:
            self._stream = stream
            self.use_streams(stream, [stream] * len(self._referee.players))

    def use_streams(self, chance: Stream, by_player: Sequence[Stream]) -> None:
        """`draw_from`, with a stream for chance and one for each player."""
        self._referee.chance = chance
        for player, seat in self.seats.items():
            if isinstance(seat, _FunctionSeat):
                seat.function.stream = by_player[player]
            elif player in self._makers:
                seat.agent.stream = by_player[player]

    def reset(self) -> None:
        """Start an episode."""
        for seat in self.seats.values():
            seat.begin()
        self._referee.reset()
        self._play_on()

    def play(self, actions: dict[int, Any]) -> None:
        """Make a move with these actions for the open seats, and go on to their next turn."""
        self._move(actions)
        self._play_on()

    def _move(self, actions: dict[int, Any]) -> None:
        referee = self._referee
        seated = {
            player: self.seats[player].act() for player in referee.legal if player not in actions
        }
        for player, action in seated.items():
            # A forfeit by an opponent would pass for the open seat's own result.
            referee.allows(player, action, may_forfeit=False)
        referee.play(actions | seated)

    def _play_on(self) -> None:
        while (legal := self._referee.legal) and legal.keys() <= self.seats.keys():
            self._move({})
        if not legal:
            for seat in self.seats.values():
                seat.end()
