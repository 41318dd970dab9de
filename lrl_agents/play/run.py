"""`train` and `Run`: seats agents at a game, and plays rounds."""

import copy
import logging
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

from lrl_agents._runtime.threads import ThreadTeam, available_cores
from lrl_agents._support.files import PathLike
from lrl_agents._support.state import State
from lrl_agents.errors import LrlError, flag, positive, whole_number
from lrl_agents.games.base import Game
from lrl_agents.games.gains import GainMeter
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.measures.history import mark_from, next_mark
from lrl_agents.measures.trackers import Tracker, make_trackers
from lrl_agents.play.interrupts import interrupt_deferred
from lrl_agents.play.ledger import Ledger
from lrl_agents.play.loop import Loop, Recorder
from lrl_agents.play.results import Results
from lrl_agents.play.saved_seats import StoppedLearner
from lrl_agents.play.seats import AgentLike, Seat, Seating

logger = logging.getLogger(__name__)

DEFAULT_AGENT = "lrl-oftrl"
DEFAULT_ROUNDS = 10_000
MOST_ROUNDS_UNTIL = 1_000_000_000
"""Where a run gives up that was given a gap to reach and no number of rounds."""
CHECKPOINT_SECONDS = 60.0
_SECONDS_PER_STRETCH = 0.05  # How long Ctrl-C and progress reports may have to wait.
_CHECKS_PER_DECADE = 40
# Below so many terms, in one round and in one call, threads cost more than they save.
_THREADED_TERMS, _THREADED_CALL_TERMS = 100_000, 5_000_000


class Goal(NamedTuple):
    """Where a run is to stop: after `rounds` in all, or once its gap falls to `until`."""

    rounds: int
    until: float | None = None


def default_rounds(until: float | None) -> int:
    return DEFAULT_ROUNDS if until is None else MOST_ROUNDS_UNTIL


class Run(Results):
    """Agents seated at a game. It starts at round 0, and `advance` plays on.

    Per-player results are arrays. A measure that does not apply to this run is None.

    `track` names extra measures to keep: "path_length", and "swap_regret" or "joint_distribution"
    in a normal-form game where they cost too much to be kept unasked.
    """

    def __init__(
        self,
        game: GameLike,
        agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
        *,
        alternate: bool = False,
        track: Collection[str] | None = None,
        threads: int | None = None,
    ) -> None:
        flag("alternate", alternate)
        compiled = load_game(game)
        seats = Seating(compiled).seats(agents)
        self._set_up(compiled, seats, make_trackers(compiled, track, alternate), alternate, threads)

    def _set_up(
        self,
        game: Game,
        seats: list[Seat],
        trackers: dict[str, Tracker],
        alternate: bool,
        threads: int | None,
    ) -> None:
        self._threads = threads
        threads = available_cores() if threads is None else whole_number("threads", threads, 1)
        self.game, self.seats, self.alternate = game, seats, alternate
        self.learners = [seat.learner for seat in self.seats]
        self.seconds = 0.0
        """Time spent playing rounds, without loading, compiling or measuring."""
        self.goal: Goal | None = None
        """What the last `advance` with `out` was asked for. `lrl resume` goes on to it."""
        self.checkpoints: set[str] = set()
        """The checksums of the saves that this run continues, and so may replace unasked."""

        self._ledger = Ledger(self.game, self.learners)
        self._trackers = trackers
        large = game.work > _THREADED_TERMS
        self._team = ThreadTeam(threads if large else 1)
        self._meter = GainMeter(game, self._team) if large else game.meter
        recorders: list[Recorder] = [self._ledger, *self._trackers.values()]
        self._loop = Loop(self.game, self.learners, recorders, alternate=alternate, team=self._team)
        self._records = []
        self._next_record = 1
        self._stretch = 1
        self._failure: BaseException | None = None
        self._stopped = [each for each in self.learners if isinstance(each, StoppedLearner)]

        self.state = State()
        """Every array that the next round depends on."""
        self.state.keep("strategies", self._loop.strategies, self.game.declared_order)
        self.state.include("ledger", self._ledger.state)
        for name, tracker in self._trackers.items():
            self.state.include(name, tracker.state)
        for player, learner in enumerate(self.learners):
            self.state.include(f"seat{player}", learner.state)

    @classmethod
    def _restored(
        cls,
        game: Game,
        seats: list[Seat],
        manifest: Mapping[str, Any],
        state: Mapping[str, Any],
        history: Mapping[str, Any],
        threads: int | None,
    ) -> Self:
        """The run that `load_run` read. It keeps just the saved trackers, whatever the defaults."""
        run, alternate, tracked = cls.__new__(cls), manifest["alternate"], manifest["tracked"]
        trackers = make_trackers(game, tracked, alternate)
        run._set_up(game, seats, {name: trackers[name] for name in tracked}, alternate, threads)
        run.state.restore(state)
        run.seconds = manifest["results"]["seconds"]
        run.goal = manifest["goal"] and Goal(**manifest["goal"])
        run.checkpoints.add(manifest["checksum"])
        rows = zip(*history.values(), strict=True)
        run._records = [dict(zip(history, row, strict=True)) for row in rows]
        if run.rounds and mark_from(run.rounds) != run.rounds:
            run._records.pop()  # It is only there because the run was saved at that round.
        run._next_record = next_mark(run.rounds)
        return run

    def __getstate__(self) -> dict[str, Any]:
        """Machine code points into a run's arrays, so a copy is set up anew from their values."""
        self._require_whole_rounds("be copied")
        kept = ("seconds", "goal", "checkpoints", "_records", "_next_record")
        return {
            "set_up": (self.game, copy.deepcopy(self.seats), self.alternate, self._threads),
            "tracked": self.tracked,
            "arrays": self.state.snapshot(),
            "kept": {name: copy.copy(getattr(self, name)) for name in kept},
        }

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        (game, seats, alternate, threads), tracked = saved["set_up"], saved["tracked"]
        trackers = make_trackers(game, tracked, alternate)
        self._set_up(game, seats, {name: trackers[name] for name in tracked}, alternate, threads)
        self.state.restore(saved["arrays"])
        vars(self).update(saved["kept"])

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write all that `load_run` needs, with the history as CSV and the policies as JSON.

        Without `overwrite`, the directory must be empty or hold an earlier save of this very run.
        """
        from lrl_agents.play.saving import run_writer

        self._require_whole_rounds("be saved")
        with run_writer(self, directory, overwrite) as writer:
            writer.save()

    def _require_whole_rounds(self, purpose: str) -> None:
        if self._failure is not None:
            raise LrlError(f"This run cannot {purpose}, since a round failed: {self._failure!r}")

    def advance(
        self,
        rounds: int,
        *,
        until: float | None = None,
        on_progress: Callable[["Run"], object] | None = None,
        out: PathLike | None = None,
        overwrite: bool = False,
        checkpoint_every: float = CHECKPOINT_SECONDS,
    ) -> Self:
        """Play `rounds` more rounds, or fewer if `gap` falls to `until`.

        `on_progress(run)` is called between rounds, about twenty times a second.

        With `out`, the run is saved there at the start, every `checkpoint_every` seconds, at the
        end, and before Ctrl-C or SIGTERM takes effect.
        """
        done = self.rounds
        target = done + whole_number("rounds", rounds)
        if until is not None:
            until = positive("until", until)
            self._require_gap()
            if out is None and any(isinstance(each, FixedStrategy) for each in self.learners):
                logger.warning("A seat does not learn, so the %s may never fall.", self.gap_name)
        self._require_whole_rounds("go on")
        if self._stopped:
            raise self._stopped[0].cannot_resume()
        if out is not None:
            from lrl_agents.play.checkpoints import checkpointing

            goal = Goal(target, until)
            with checkpointing(self, goal, out, overwrite, checkpoint_every, on_progress) as tick:
                return self.advance(rounds, until=until, on_progress=tick)
        if (target - done) * self.game.work < _THREADED_CALL_TERMS:
            return self._play_to(done, target, until, on_progress)
        with self._team.at_work():
            return self._play_to(done, target, until, on_progress)

    def _play_to(
        self,
        done: int,
        target: int,
        until: float | None,
        on_progress: Callable[["Run"], object] | None,
    ) -> Self:
        # The checks fall on fixed rounds, so a pause cannot change where the run stops.
        next_check = math.inf if until is None else mark_from(done, _CHECKS_PER_DECADE)
        while True:
            if done == self._next_record:
                self._records, self._next_record = [*self._records, self._record()], next_mark(done)
            if until is not None and done == next_check:
                if self.gap <= until:
                    return self
                next_check = next_mark(done, _CHECKS_PER_DECADE)
            if done == target:
                return self
            count = int(min(done + self._stretch, target, self._next_record, next_check)) - done
            if self._loop.compiled:
                self._play(count)
            else:
                with interrupt_deferred():
                    self._play(count)
            done += count
            if on_progress is not None:
                on_progress(self)

    def _play(self, count: int) -> None:
        start = time.perf_counter()
        try:
            self._loop.play(count)
        except BaseException as error:
            # Ctrl-C just before or after a compiled stretch leaves every round whole.
            if not self._loop.compiled or isinstance(error, Exception):
                self._failure = error
                error.add_note(f"The run stopped with {self.rounds:,} rounds recorded.")
            raise
        finally:
            elapsed = time.perf_counter() - start
            self.seconds += elapsed
        self._stretch = max(1, int(count * min(_SECONDS_PER_STRETCH / (elapsed or 1e-9), 8)))

    def __repr__(self) -> str:
        agents = " vs ".join(dict.fromkeys(self.agents))
        return f"<Run of {agents} on {self.game.name}, {self.rounds:,} rounds>"


def train(
    game: GameLike,
    agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
    rounds: int | None = None,
    *,
    alternate: bool = False,
    until: float | None = None,
    track: Collection[str] | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    checkpoint_every: float = CHECKPOINT_SECONDS,
) -> Run:
    """Play one agent against itself, or a list with one agent a seat, for up to `rounds` rounds.

    The default is 10,000 rounds, or with `until` a billion. See `Run.advance` for `out`.
    """
    rounds = default_rounds(until) if rounds is None else whole_number("rounds", rounds)
    run = Run(game, agents, alternate=alternate, track=track, threads=threads)
    return run.advance(
        rounds, until=until, out=out, overwrite=overwrite, checkpoint_every=checkpoint_every
    )
