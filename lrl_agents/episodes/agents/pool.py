"""Open episodes, looked up by the observations that may follow them."""

import math
from collections import OrderedDict, deque
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from lrl_agents.episodes.agents.episode import Episode, Trail
from lrl_agents.episodes.agents.successors import Successors
from lrl_agents.learners.path_step import MOVE, REWARD


class Pool:
    """Episodes from the longest waiting to the latest, indexed by what may follow on demand."""

    def __init__(self, episodes: Sequence[Episode] = ()) -> None:
        self.episodes: OrderedDict[Episode, None] = OrderedDict()
        self._unindexed: dict[Episode, None] = {}
        self._queues: dict[Trail, tuple[deque[Episode], list[int]]] = {}
        """The episodes with a trail, and the keys that may follow it."""
        self._trails: dict[int, dict[Trail, tuple[int, list[float]]]] = {}
        """By key, the trails that it may follow, as which kind, and the returns if it ends."""
        for episode in episodes:
            self.append(episode)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ([*self.episodes],)

    def append(self, episode: Episode) -> None:
        self.episodes[episode] = self._unindexed[episode] = None

    def take(self, episode: Episode) -> Episode:
        del self.episodes[episode]
        if episode in self._unindexed:
            del self._unindexed[episode]
            return episode
        queue, keys = self._queues[episode.trail]
        queue.remove(episode)
        if not queue:
            del self._queues[episode.trail]
            for key in keys:
                del self._trails[key][episode.trail]
                if not self._trails[key]:
                    del self._trails[key]
        return episode

    def take_latest(self) -> Episode:
        return self.take(next(reversed(self.episodes)))

    def trim(self, most: int) -> list[Episode]:
        """Drop the oldest, and return them."""
        return [self.take(next(iter(self.episodes))) for _ in range(len(self.episodes) - most)]

    def _index(self, successors: Successors, player: int) -> None:
        for episode in list(self._unindexed):
            if (trail := episode.trail) not in self._queues:
                following = successors.after(trail)
                self._queues[trail] = deque(), list(following)
                for key, (kind, states) in following.items():
                    ends = [each.returns()[player] for each in states if each.is_terminal()]
                    self._trails.setdefault(key, {})[trail] = kind, ends
            self._queues[trail][0].append(episode)
            del self._unindexed[episode]

    def before(self, key: int, reward: float, successors: Successors, player: int) -> list[Episode]:
        """For each trail that `key` may follow, its oldest episode; the oldest of all first."""
        self._index(successors, player)
        trails = self._trails.get(key, {})
        found = sorted((self._queues[each][0][0] for each in trails), key=attrgetter("turn"))
        if len(found) < 2:
            return found

        def misfit(episode: Episode) -> tuple[int, bool]:
            (kind, ends), total = trails[episode.trail], sum(episode.moves[REWARD::MOVE]) + reward
            return kind, not any(math.isclose(total, each, abs_tol=1e-9) for each in ends)

        least = min(misfits := [*map(misfit, found)])
        return [each for each, own in zip(found, misfits, strict=True) if own == least]
