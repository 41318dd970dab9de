"""`DeviceLoop`: a run's arrays on a device, and its rounds there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lrl_agents._runtime import NOT_FINITE, OK
from lrl_agents._runtime.device.backend import Jax
from lrl_agents._runtime.device.function import Device
from lrl_agents._support.arrays import Floats
from lrl_agents.errors import InputError
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.play.loop import turns_of
from lrl_agents.play.on_device.ledger import DeviceLedger, Numbers, Vectors
from lrl_agents.play.on_device.meter import DeviceMeter
from lrl_agents.play.on_device.trackers import Turn, tallies
from lrl_agents.play.seats import Seat
from lrl_agents.play.standing import Standing, Sums

MOST_PLAYERS = 64
_COPIES = 2  # A stretch of rounds leaves the arrays before it, so that it can be undone.


class _Player(NamedTuple):
    """All that a round changes for one player."""

    strategy: Any
    rule: dict[str, Any]
    numbers: Numbers
    vectors: Vectors
    tallies: list[Any]


@contextmanager
def _refusing(what: str, device: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what} cannot run on {device}. {error}") from None


def _copy_back(views: Any, values: Any) -> None:
    jax.tree.map(np.copyto, views, jax.device_get(values))


class _DeviceStanding(Standing):
    def __init__(self, sums: Sums, seconds: float, device: Device) -> None:
        super().__init__(sums, seconds)
        self._device = device

    def result(self, name: str, lenient: bool) -> Any:
        with self._device.in_use():
            return super().result(name, lenient)

    def _averages(self) -> Sequence[tuple[Floats, Any]]:
        if self.rounds:
            return super()._averages()
        return [(np.zeros(self._game.num_players), self._sums.strategies)]

    @property
    def average(self) -> Floats:
        return np.concatenate(self._best.profile)

    @property
    def current(self) -> Floats:
        return np.concatenate(self._sums.strategies)


class DeviceLoop:
    """The arrays go to the device when it needs them, and stay there until `fetch`."""

    def __init__(self, name: str, seats: Sequence[Seat], sums: Sums) -> None:
        game = sums.game
        self._device, self._backend = Device(name), Jax()
        self._seats, self._sums, self._ledger = seats, sums, DeviceLedger(sums.ledger)
        with _refusing(game.name, name):
            if not isinstance(game, SequenceFormGame):
                raise InputError("A device plays game trees, poker and tables of payoffs.")
            if game.num_players > MOST_PLAYERS:
                raise InputError(f"A device takes at most {MOST_PLAYERS} players.")
        self._tallies = [
            [x for each in sums.trackers.values() for x in tallies(each, game, i, self._backend)]
            for i in game.players
        ]
        self._views = [self._views_of(player) for player in game.players]
        self._device.require_memory(_COPIES * sum(x.nbytes for x in jax.tree.leaves(self._views)))
        with _refusing(game.name, name):
            self._meter = DeviceMeter(game, self._device, self._backend)
        self._rounds = self._device.compiled(self._play, np.int64(0), self._views)

    def _views_of(self, player: int) -> _Player:
        learner, own = self._seats[player].learner, self._tallies[player]
        books = self._ledger.books(player)
        return _Player(learner.strategy, learner.rule_arrays(), *books, [x.arrays for x in own])

    def _round(self, players: list[_Player]) -> tuple[list[_Player], Any]:
        statuses = []

        def learn(player: int, utility: Any) -> None:
            seat, (strategy, rule, *_) = self._seats[player], players[player]
            with _refusing(seat.label, self._device.name):
                update = seat.learner.pure_update
                (rule, strategy), status = self._backend.call(update, rule, strategy, utility)
            players[player] = players[player]._replace(strategy=strategy, rule=rule)
            statuses.append(status)

        def record(player: int, x: list[Any], shown: Any) -> None:
            own, (utility, payoff) = players[player], self._meter.account(player, x, shown)
            books = own.numbers, own.vectors
            numbers, vectors = self._ledger.entered(player, *books, x[player], utility, payoff)
            pairs = zip(self._tallies[player], own.tallies, strict=True)
            turn = Turn(x, x[player], shown, utility, payoff)
            added = [tally.add(arrays, turn) for tally, arrays in pairs]
            players[player] = own._replace(numbers=numbers, vectors=vectors, tallies=added)
            total = numbers.earned + numbers.recent_earned + numbers.payoff
            statuses.append(jnp.where(jnp.isfinite(total), OK, NOT_FINITE))

        responders, turns = turns_of([seat.learner for seat in self._seats], self._sums.alternate)
        for player in responders:
            learn(player, self._meter.shown[player]([each.strategy for each in players]))
        for turn in turns:
            x = [each.strategy for each in players]
            for player in turn:
                shown = self._meter.shown[player](x)
                record(player, x, shown)
                if player not in responders:
                    learn(player, shown)
        return players, jnp.stack(statuses).max().astype(jnp.int32)

    def _play(self, rounds: Any, players: list[_Player]) -> Any:
        return jax.lax.while_loop(
            lambda now: (now[0] < rounds) & (now[2] == OK),
            lambda now: (now[0] + 1, *self._round(list(now[1]))),
            (0, players, jnp.int32(OK)),
        )

    @cached_property
    def _players(self) -> list[_Player]:
        return self._device.put(self._views)

    def play(self, rounds: int) -> int:
        """Play so many rounds, or those before the first that fails. Returns its status."""
        begun, players, status = self._rounds(np.int64(rounds), self._players)
        if status := int(status):
            del players  # There may be no room for a third copy.
            players = self._rounds(np.int64(int(begun) - 1), self._players)[1]
        self._players = players
        _copy_back(*([each.numbers for each in own] for own in (self._views, players)))
        return status

    def fetch(self) -> None:
        """Bring the run's own arrays up to date. They may then be changed."""
        if "_players" in vars(self):
            for views, values in zip(self._views, self._players, strict=True):
                _copy_back(views, values)
            del self._players

    def standing(self, seconds: float) -> Standing:
        players = self._players
        _copy_back(*([each.tallies for each in own] for own in (self._views, players)))
        strategies: Any = [each.strategy for each in players]
        ledger = self._ledger.reading([each.vectors for each in players])
        sums = self._sums._replace(meter=self._meter, strategies=strategies, ledger=ledger)  # type: ignore[arg-type]
        return _DeviceStanding(sums, seconds, self._device)
