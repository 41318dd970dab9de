"""`train` and `Run`: seats agents at a game, and plays rounds."""

import copy
import logging
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from lrl_agents._runtime.devices import CPU, checked_device
from lrl_agents._support.files import PathLike
from lrl_agents._support.state import State
from lrl_agents.errors import (
    InputError,
    LrlError,
    flag,
    hand_over,
    number_in,
    positive,
    whole_number,
)
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.measures.history import Schedule, mark_from, next_mark
from lrl_agents.play.archive import Archive
from lrl_agents.play.averaging import Averaging, share_averages
from lrl_agents.play.checkpoints import checkpointing
from lrl_agents.play.engine import SECONDS_PER_STRETCH, Engine, trackers_for
from lrl_agents.play.own_measures import Measure, OwnMeasures, Track, split_track
from lrl_agents.play.policies import Points
from lrl_agents.play.readable_policy import write_readable_policy
from lrl_agents.play.results import Results
from lrl_agents.play.resuming import resumed_engine
from lrl_agents.play.seats import AgentLike, Seat
from lrl_agents.play.starts import StartLike, started
from lrl_agents.play.turns import between_rounds
from lrl_agents.play.writing import RunWriter, as_saved, run_writer

logger = logging.getLogger(__name__)

DEFAULT_AGENT = "lrl-oftrl"
DEFAULT_ROUNDS = 10_000
MOST_ROUNDS_UNTIL = 1_000_000_000
"""Where a run gives up that was given a gap to reach and no number of rounds."""
CHECKPOINT_SECONDS = 60.0
_CHECKS_PER_DECADE = 40


class Goal(NamedTuple):
    """Where a run is to stop: after `rounds` in all, or once its gap falls to `until`."""

    rounds: int
    until: float | None = None


def default_rounds(until: float | None) -> int:
    return DEFAULT_ROUNDS if until is None else MOST_ROUNDS_UNTIL


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else whole_number("threads", threads, 1)


class Run(Results):
    """Agents seated at a game. It starts at round 0, and `advance` plays on.

    Per-player results are arrays. A measure that does not apply to this run is None.

    `start` is where the learners begin: "random" with a `seed`, a policy, a run, a solution, or a
    list with one of these or a strategy for each seat.

    `track` names extra measures to keep: "path_length", "efce_gap", "efcce_gap", "swap_regret",
    and "joint_distribution" for `correlation_device`. A small normal form has the last two unasked.
    A dict in `track` names functions of the run, whose values join the history.

    `record_every` is a number of rounds, or "decade/N" for log-spaced ones.

    `averaging="best"` gives every learner the choice of averages that `compare` gives it.

    `device` is "cpu", "gpu", or "jax:cpu", which runs the GPU's code without one.
    """

    def __init__(
        self,
        game: GameLike,
        agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
        *,
        alternate: bool = False,
        start: StartLike = None,
        seed: int | None = None,
        averaging: Averaging = "own",
        track: Track = None,
        record_every: int | str | None = None,
        threads: int | None = None,
        device: str = CPU,
    ) -> None:
        alternate, threads = flag("alternate", alternate), checked_threads(threads)
        device = checked_device(device)
        (names, measures), schedule = split_track(track), Schedule.of(record_every)
        compiled = load_game(game, threads=threads)
        seats = started(compiled, agents, start, seed)
        share_averages(seats, averaging)
        trackers = trackers_for(compiled, seats, names, alternate)
        engine = Engine(compiled, seats, trackers, alternate, threads, device)
        engine.marks.follow(schedule)
        self._set_up(engine, alternate, threads, device, measures)

    def _set_up(
        self,
        source: Engine | Archive,
        alternate: bool,
        threads: int | None,
        device: str,
        measures: Mapping[str, Measure],
    ) -> None:
        super().__init__(source, alternate)
        self.device = device
        """Where it plays its rounds."""
        self.goal: Goal | None = None
        """What the last `advance` with `out` was asked for. `lrl resume` goes on to it."""
        self._measures = measures
        self._engine = self._measuring(source) if isinstance(source, Engine) else None
        self._threads = checked_threads(threads)
        self._driver = threading.RLock()  # Held throughout an `advance`.
        self._advancing = False

    def _measuring(self, engine: Engine) -> Engine:
        if self._measures:
            engine.marks.own = OwnMeasures(self._measures, Results(engine, self.alternate))
        return engine

    @between_rounds
    def __getstate__(self) -> dict[str, Any]:
        set_up = copy.copy(self._source), self.alternate, self._threads, self.device, self._measures
        return {"set_up": set_up, "goal": self.goal, "checkpoints": set(self.checkpoints)}

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        self._set_up(*saved["set_up"])
        self.goal, self.checkpoints = saved["goal"], saved["checkpoints"]

    @between_rounds
    def _live(self) -> Engine:
        """A loaded run builds its learners only here, when they are first needed."""
        if self._engine is None:
            assert isinstance(self._source, Archive)
            self._engine = self._measuring(resumed_engine(self._source, self._threads, self.device))
        return self._engine.fetched()

    @property
    def seats(self) -> list[Seat]:
        return self._live().seats

    @property
    def learners(self) -> list[BoundLearner]:
        return self._live().learners

    @property
    def state(self) -> State:
        """Every array that the next round depends on."""
        return self._live().state

    @property
    def compiled(self) -> bool:
        """Whether the game and every seat run as machine code. False if it cannot be resumed."""
        try:
            return self._live().compiled
        except InputError:
            return False

    def evaluated_policy(self) -> Any:
        """What the run plays where it is given a seat: its average strategies."""
        if not (self.rounds or all(isinstance(each, FixedStrategy) for each in self.learners)):
            raise InputError(
                "This run has played no rounds. Train it first, with run.advance(rounds)."
            )
        if isinstance(self.game, FiniteGame):
            return self.average_policy()
        return Points(self.game, self.points("average"))

    @between_rounds
    def _save_with(self, writer: RunWriter) -> None:
        with as_saved(self, self._source) as saved:
            goal = self.goal and self.goal._asdict()
            writer.save(replace(saved, facts=saved.facts | {"goal": goal}))

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write all that `load_run` needs, with the history as CSV and the policies as JSON.

        Without `overwrite`, the directory must be empty or hold an earlier save of this very run.
        The policies of a game with over 500,000 infosets are left to `write_policy`.
        """
        with run_writer(self, directory, overwrite) as writer:
            self._save_with(writer)

    def write_policy(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the file that a save of a smaller game has as `policy.json`, a line at a time."""
        self._turns.take(write_readable_policy, self, path, overwrite)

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

        `on_progress(run)` is called at each row of the history, and twenty times a second besides.

        With `out`, the run is saved there at the start, every `checkpoint_every` seconds, at the
        end, and before Ctrl-C, SIGTERM or a failure takes effect. A round that fails is undone.

        Calls from several threads take turns.
        """
        rounds = whole_number("rounds", rounds)
        if until is not None:
            until = positive("until", until)
            self._require_gap()
            self.game.require_measurable(until)
        with self._driver:
            if self._advancing:
                raise LrlError("A run cannot be advanced from within its own advance.")
            engine = self._engine or self._live()
            if engine.stopped_by:
                raise LrlError(f"This run cannot go on, since a round failed: {engine.stopped_by}")
            if until and not out and any(isinstance(x, FixedStrategy) for x in engine.learners):
                logger.warning("A seat does not learn, so the %s may never fall.", self.gap_name)
            goal = Goal(engine.rounds + rounds, until)
            if out is None:
                self._play_to(engine, goal, [on_progress] if on_progress else [])
                return self
            seconds = number_in("checkpoint_every", checkpoint_every, 0, math.inf)
            with run_writer(self, out, overwrite) as writer:
                self.goal = goal
                with checkpointing(lambda: self._save_with(writer), seconds) as tick:
                    self._play_to(engine, goal, [lambda run: tick(), *filter(None, [on_progress])])
        return self

    def _play_to(
        self, engine: Engine, goal: Goal, watchers: Sequence[Callable[["Run"], object]]
    ) -> None:
        target, until = goal
        done, patience = engine.rounds, 0.0 if watchers else SECONDS_PER_STRETCH
        # The checks fall on fixed rounds, so a pause cannot change where the run stops.
        next_check = target + 1 if until is None else mark_from(done, _CHECKS_PER_DECADE)
        try:
            self._advancing, engine.lenient = True, False
            with engine.threads_for(target - done):
                while True:
                    if until is not None and done == next_check:
                        if self.gap <= until:
                            return
                        next_check = next_mark(done, _CHECKS_PER_DECADE)
                    if done == target:
                        return
                    done = self._play(engine, min(target, next_check), patience)
                    for watcher in watchers:
                        watcher(self)
        except Exception as error:
            engine.lenient = True
            error.add_note(f"The run stopped with {self.rounds:,} rounds recorded.")
            raise
        finally:
            self._advancing = False

    @between_rounds
    def _play(self, engine: Engine, target: int, seconds: float) -> int:
        try:
            return engine.play_towards(target, seconds)
        finally:
            if self._source is not engine and engine.rounds > self._source.rounds:
                for change in engine.changes[len(self._source.changes) :]:
                    logger.warning("%s", change["note"])
                self._source = engine

    def __repr__(self) -> str:
        agents = " vs ".join(dict.fromkeys(self.agents))
        return f"<Run of {agents} on {self.game.name}, {self.rounds:,} rounds>"


def train(
    game: GameLike,
    agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
    rounds: int | None = None,
    *,
    alternate: bool = False,
    start: StartLike = None,
    seed: int | None = None,
    until: float | None = None,
    averaging: Averaging = "own",
    track: Track = None,
    record_every: int | str | None = None,
    threads: int | None = None,
    device: str = CPU,
    on_progress: Callable[[Run], object] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    checkpoint_every: float = CHECKPOINT_SECONDS,
) -> Run:
    """Play one agent against itself, or a list with one agent a seat, for up to `rounds` rounds.

    The default is 10,000 rounds, or with `until` a billion. See `Run.advance` for `on_progress`
    and `out`.
    After a failure or Ctrl-C, the exception's attribute `run` has the rounds that were finished.
    """
    rounds = default_rounds(until) if rounds is None else whole_number("rounds", rounds)
    run = Run(
        game,
        agents,
        alternate=alternate,
        start=start,
        seed=seed,
        averaging=averaging,
        track=track,
        record_every=record_every,
        threads=threads,
        device=device,
    )
    try:
        return run.advance(
            rounds,
            until=until,
            on_progress=on_progress,
            out=out,
            overwrite=overwrite,
            checkpoint_every=checkpoint_every,
        )
    except BaseException as error:
        if run.rounds:
            hand_over(error, "run", run)
        raise
