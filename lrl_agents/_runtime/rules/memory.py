"""The working arrays of a compiled function, and the lending of arrays whose values are dead."""

import sys
from dataclasses import dataclass

from lrl_agents._runtime.rules.graph import Graph, Word


@dataclass
class Vacancy:
    """An array that can take a value from the step `start` on, until `stop` overwrites that."""

    word: Word
    size: Word | None
    start: int = -1
    stop: int = sys.maxsize


class Memory:
    """The working arrays of a whole graph. Their addresses follow the graph's own words."""

    def __init__(self, graph: Graph) -> None:
        self._first = len(graph.words)
        self.arrays: list[tuple[Word | None, int]] = []
        """For each, where its length is (None for 1), and a factor on that."""
        self.calls: dict[Word, list[Word]] = {}
        """The arrays of each routine that the graph calls."""
        self.teams: dict[Word, tuple[Word, Word]] = {}

    def drop(self, word: Word) -> None:
        self.arrays[word - self._first] = None, 0

    def team(self, parts: Word) -> tuple[Word, Word]:
        """The array in which a sweep is posted, and the routine that runs it on so many parts."""
        if parts not in self.teams:
            self.teams[parts] = self.new(None, 3), self.new(None)
        return self.teams[parts]

    def new(self, size: Word | None, factor: int = 1) -> Word:
        self.arrays.append((size, factor))
        return self._first + len(self.arrays) - 1

    def borrow(self, vacancies: list[Vacancy], size: Word | None, start: int, stop: int) -> Word:
        """An array from the step `start` to `stop`. A new one joins `vacancies`."""
        fitting = [v for v in vacancies if v.size == size and v.start <= start < stop <= v.stop]
        if not fitting:
            vacancies.append(Vacancy(self.new(size), size))
        # The array that was used last is the likeliest to be in the cache.
        vacancy = max(fitting or vacancies[-1:], key=lambda each: (each.start, -each.stop))
        vacancy.start = stop
        return vacancy.word
