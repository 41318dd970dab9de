"""Finds the episode that an observation continues, when nobody says which environment calls.

The rules of the game say what may follow each open episode. Episodes with the same trail are alike,
so it does not matter which of them goes on, and each keeps the chances that it was drawn with.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain, islice
from typing import Any

from lrl_agents.episodes.agents.callers import USE_HANDLES, Callers
from lrl_agents.episodes.agents.episode import Episode
from lrl_agents.episodes.agents.pool import Pool
from lrl_agents.episodes.agents.successors import Successors, UnlistedError
from lrl_agents.errors import InputError

_MOST_OPEN = 10_000
_MOST_SPARE = 1_000
_PATIENCE = 10
"""How many turns of every other episode one may wait for, before it becomes a spare."""
_STEPS_IN_DOUBT = 20
_RETURNS_TO_BELIEVE = 100
"""After so many episodes have passed a first observation again, it no longer looks ahead there."""
_SAVED = ("_is_plain", "_is_mixed", "_is_told_of_starts", "_turns", "_returns_to_start", "_doubts")


class OpenEpisodes:
    """The caller takes an episode, and puts it back unless it has ended.

    With `alone`, there is one environment. With `markov`, an observation is the whole state, so it
    may go on from any episode that could have led to it. `successors` is None wherever the rules
    cannot be consulted, and then there must be one environment.
    """

    def __init__(self, player: int, alone: bool, markov: bool = False) -> None:
        self._player, self._markov = player, markov
        self._most = 1 if alone else _MOST_OPEN
        self._training, self._evaluating, self._spare = Pool(), Pool(), Pool()
        self._callers: list[Callers] = [] if alone else [Callers(player), Callers(player)]
        """For training and for evaluation."""
        self._turns = self._returns_to_start = self._doubts = 0
        self._only: Episode | None = None
        """The usual case: one training episode, which is in no pool."""
        self._is_plain = True
        """Whether the pools are empty, and one environment trains."""
        self._is_told_of_starts = False
        """Whether the environments say which of its turns begin an episode."""
        self._is_mixed = False
        """Whether several training episodes have been open at once."""

    @property
    def _is_trusted(self) -> bool:
        """Whether a lone episode can take any observation, with no look ahead."""
        return not (self._is_mixed or self._doubts)

    def restart(self) -> None:
        if not self._is_plain:
            self._training, self._evaluating, self._spare = Pool(), Pool(), Pool()
        self._only, self._is_plain, self._is_mixed = None, True, False
        self._callers = [Callers(self._player) for _ in self._callers]

    def snapshot(self) -> dict[str, Any]:
        """In JSON's types."""
        pools = [[self._only] if self._only else []]
        pools += [[*each.episodes] for each in (self._training, self._evaluating, self._spare)]
        counts = {name.lstrip("_"): getattr(self, name) for name in _SAVED}
        return counts | {"episodes": [[asdict(episode) for episode in each] for each in pools]}

    def restore(self, saved: dict[str, Any]) -> list[Episode]:
        """Take a snapshot, and return its episodes."""
        only, *pools = (
            [Episode(**episode | {"trail": tuple(episode["trail"])}) for episode in each]
            for each in saved["episodes"]
        )
        self._only = next(iter(only), None)
        self._training, self._evaluating, self._spare = map(Pool, pools)
        vars(self).update({name: saved[name.lstrip("_")] for name in _SAVED})
        return [*chain(only, *pools)]

    def hear(self, token: object, evaluating: bool) -> None:
        """Where the rules cannot be consulted, `token` may show which environment calls."""
        if self._callers:
            self._callers[bool(evaluating)].hear(token)

    def take_to_move(
        self, key: int, reward: float, evaluating: bool, successors: Successors | None, begins: bool
    ) -> Episode:
        """The episode in which the player is to move. It is known to be new if it `begins`."""
        if not (only := self._only) and self._is_plain and successors:
            return Episode()
        if begins:
            self._is_told_of_starts = True
            return self.begin(evaluating, successors)
        if only and not (evaluating or (successors and key in successors.first)):
            return only
        if successors:
            return self._take(key, reward, evaluating, successors)
        return self._take_in_order(evaluating, ends=False)

    def take_to_end(
        self,
        read: Callable[[], int] | None,
        reward: float,
        evaluating: bool,
        successors: Successors | None,
    ) -> Episode:
        """The episode that is over. `read` gives the last observation's key, if there is one."""
        may_be_another = evaluating or (read and successors and successors.ends_at_once)
        if (episode := self._only) and not may_be_another:
            self._only = None
        elif read and successors:
            episode = self._take(read(), reward, evaluating, successors)
        else:
            episode = self._take_in_order(evaluating, ends=True)
        if self._callers and not successors:
            self._callers[bool(evaluating)].end(bool(episode.moves))
        return episode

    def put_back(self, episode: Episode) -> None:
        if episode is self._only or not episode.moves:
            return
        pool = self._evaluating if episode.evaluating else self._training
        episode.turn = self._turns = self._turns + (not episode.evaluating)
        is_lone = not (episode.evaluating or pool.episodes or self._evaluating.episodes)
        if is_lone and not (self._is_mixed or self._doubts):
            self._only, self._is_plain = episode, True
            return
        self._pool_the_only()
        self._is_plain = False
        pool.append(episode)
        if len(pool.episodes) > 1:
            self._is_mixed |= self._most > 1 and not episode.evaluating
            self._drop(pool.trim(self._most))
            waited = self._turns - (oldest := next(iter(pool.episodes))).turn
            if self._markov and not episode.evaluating and waited > _PATIENCE * len(pool.episodes):
                self._keep_spare(pool.take(oldest))

    def _pool_the_only(self) -> None:
        if self._only:
            self._training.append(self._only)
            self._only, self._is_plain = None, False

    def _drop(self, episodes: list[Episode]) -> None:
        if any(not episode.evaluating for episode in episodes):
            warnings.warn(
                f"Player {self._player} was not shown the end of an episode, so it learned nothing "
                "from it. Step every agent with the final result, or call restart(). "
                + USE_HANDLES,
                stacklevel=2,
            )

    def _latest_alone(self, pool: Pool) -> Episode:
        latest = pool.take_latest()
        self._drop(pool.trim(0))
        return latest

    def begin(self, evaluating: bool, successors: Successors | None) -> Episode:
        """A new episode. It ends the others unless they can be told apart."""
        self._pool_the_only()
        if not evaluating:
            self._evaluating.trim(0)
        if successors is None:
            self._drop((self._evaluating if evaluating else self._training).trim(0))
        return Episode()

    def _take_in_order(self, evaluating: bool, ends: bool) -> Episode:
        """`_take`, where the observation says nothing."""
        self._pool_the_only()
        if self._evaluating.episodes:
            if not evaluating:
                self._training.trim(0)  # It may be the same episode, evaluated in part.
            return self._latest_alone(self._evaluating)
        if self._training.episodes and (ends or not evaluating):
            return self._latest_alone(self._training)
        if ends and self._is_mixed and not evaluating:
            raise InputError(
                f"Too much can happen between the turns of player {self._player} to work out "
                f"which environment an observation comes from. {USE_HANDLES}"
            )
        return Episode()

    def _take(self, key: int, reward: float, evaluating: bool, successors: Successors) -> Episode:
        """The episode that goes on with the observation `key`, or else a new one."""
        self._pool_the_only()
        pool, other = self._training, self._evaluating
        if evaluating:
            pool, other = other, pool
        begins = key in successors.first
        if pool.episodes and not (self._is_mixed or evaluating):
            # A first observation may come again later, or be a second environment's.
            begins &= self._returns_to_start < _RETURNS_TO_BELIEVE
            self._doubts = (
                _STEPS_IN_DOUBT if begins and self._most > 1 else max(self._doubts - 1, 0)
            )
        if len(pool.episodes) == 1 and self._is_trusted and not begins:
            return pool.take_latest()
        try:
            found = self._continued(pool, key, reward, successors) if pool.episodes else None
            if not (found or begins or evaluating):
                found = self._from_spare(key, reward, successors)
        except UnlistedError:
            return self._take_in_order(evaluating, ends=False)
        self._returns_to_start += bool(found and begins and not (self._is_mixed or evaluating))
        if found or begins:
            return found or self.begin(evaluating, successors)
        if evaluating and pool.episodes:
            return pool.take_latest()  # A person may have made another move than the agent's.
        if other.episodes and (evaluating or not self._is_mixed):
            return other.take_latest()
        if self._is_mixed and not evaluating:
            raise InputError(
                f"Player {self._player} cannot tell which of its episodes this observation belongs "
                "to. Each environment must run the agent's game, and play the actions that it "
                f"returns. {USE_HANDLES}"
            )
        return Episode()

    def _continued(
        self, pool: Pool, key: int, reward: float, successors: Successors
    ) -> Episode | None:
        if not (found := pool.before(key, reward, successors, self._player)):
            return None
        if pool is self._evaluating:
            latest = next(reversed(pool.episodes))
            fits = any(each.trail == latest.trail for each in found)
            return pool.take(latest if fits else found[0])
        if self._markov and not self._is_trusted:
            # Environments call in turn.
            is_next = found[0] is next(iter(pool.episodes))
            if key in successors.first and not (is_next or self._is_told_of_starts):
                return None
            # Any choice is a true path, but a wrong one leaves another observation with no episode.
            self._keep_spare(found[0])
        elif len(found) > 1:
            # In one environment the others were abandoned. If not, they raise when they call.
            return self._latest_alone(pool)
        return pool.take(found[0])

    def _keep_spare(self, episode: Episode) -> None:
        self._spare.append(replace(episode, moves=list(episode.moves)))
        self._spare.trim(_MOST_SPARE + _PATIENCE * len(self._training.episodes))

    def _from_spare(self, key: int, reward: float, successors: Successors) -> Episode | None:
        if not (found := self._spare.before(key, reward, successors, self._player)):
            return None
        self._is_mixed = self._most > 1
        # An open episode was passed over for this one, and is likely the longest waiting.
        for passed_over in self._training.trim(max(len(self._training.episodes) - 1, 0)):
            self._keep_spare(passed_over)
        return replace(found[-1], moves=list(found[-1].moves))

    def pay(self, key: int, reward: float, successors: Successors | None) -> None:
        """Note a reward that comes between the player's turns."""
        found = [self._only] if self._only else [*islice(reversed(self._training.episodes), 1)]
        if self._is_mixed and successors:
            with suppress(UnlistedError):
                found = self._training.before(key, reward, successors, self._player)
        if found:
            found[0].earn(reward)
