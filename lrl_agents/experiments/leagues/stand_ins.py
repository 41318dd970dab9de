"""Keeps a league's play from changing its entrants, and fixes their random choices."""

import copy
import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lrl_agents.interop.openspiel.copying import make_copyable
from lrl_agents.play.policies import reads_observations, shows_only_moves

logger = logging.getLogger(__name__)

_GENERATORS = random.Random, np.random.RandomState, np.random.Generator
_GLOBAL = random, np.random
"""OpenSpiel's agents draw from these, and its bots are often handed one."""


@contextmanager
def global_generators_restored() -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


class StandIn:
    """Plays one seat for an entrant."""

    def __init__(self, agent: Any, is_network: bool = False) -> None:
        self.agent, self.is_network = agent, is_network
        self.has_state = not is_network and (shows_only_moves(agent) or reads_observations(agent))
        """If it may, it plays one episode at a time."""
        self._generators: list[Any] = [*_GLOBAL] if self.has_state else []

    def take_copy(self, copies: dict[int, Any]) -> None:
        """Play a copy of the bot or agent, unless none can be made.

        The seats of one entrant share `copies`, so that what their bots share stays shared.
        """
        copies = {} if id(self.agent) in copies else copies
        copies.update({id(module): module for module in _GLOBAL})
        make_copyable(self.agent)
        try:
            self.agent = copy.deepcopy(self.agent, copies)
        except Exception as error:
            logger.debug("%s plays uncopied: %s", type(self.agent).__name__, error)
            copies.clear()
        self._generators += [each for each in copies.values() if isinstance(each, _GENERATORS)]

    def reseed(self, stream: random.Random) -> None:
        """Without this, the copies of one bot would make the same choices in every seat."""
        seeds = stream.getrandbits(32)
        for number, generator in enumerate(self._generators):
            seed = (seeds + number) % 2**32
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            else:
                generator.seed(seed)
