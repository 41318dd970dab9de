"""`compare`: several agents on several games, each in self-play and on equal terms."""

import inspect
import logging
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from lrl_agents._runtime.devices import CPU
from lrl_agents.errors import (
    InputError,
    LrlError,
    cause_of,
    flag,
    hand_over,
    unknown_name,
    whole_number,
)
from lrl_agents.experiments.comparison import Comparison
from lrl_agents.experiments.measures import column_of
from lrl_agents.experiments.suites import titles_of
from lrl_agents.experiments.sweeps.cells import (
    Cell,
    all_cells,
    portable_cells,
    warn_of_unused_seeds,
)
from lrl_agents.experiments.sweeps.dispatch import checked_workers, finishing
from lrl_agents.experiments.sweeps.grid import SEED, Grid, games_of, has_seed
from lrl_agents.experiments.sweeps.options import RunOptions
from lrl_agents.experiments.sweeps.playing import Result, new_run, play, result_so_far
from lrl_agents.experiments.sweeps.report import ALTERNATING
from lrl_agents.experiments.trials import Entry, Trial
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.trigger_oftrl import gaps_learned
from lrl_agents.play.averaging import powers_of
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.play.saving import run_from
from lrl_agents.play.seats import AgentLike, Seating, distinct_labels
from lrl_agents.play.standing import COLUMNS

logger = logging.getLogger(__name__)

_ONLY_IF_TRACKED = ("path_length", "efce_gap", "efcce_gap")

OnProgress = Callable[[Run], object] | None


def default_field(game: Game) -> list[str]:
    if not isinstance(game, FiniteGame):
        return ["lrl-oftrl", "ogda"]
    return ["lrl-oftrl", "omwu", "cfr+", "dcfr", "pcfr+", "pdcfr+"]


class Contest:
    """A comparison before it is played. Setting it up finds a bad agent or option.

    `table` has the keys of a sweep. `alternate` and `agents` may be None, and `seeds` a count.
    """

    def __init__(self, table: Mapping[str, Any], measure: str | None) -> None:
        self._loaded: dict[Any, Game] = {}
        self._limits = {key: table[key] for key in ("add_recall", "max_nodes") if key in table}
        games, agents, alternate = table["games"], table["agents"], table["alternate"]
        entries = games_of(games)
        self._single = len(entries) == 1 and not isinstance(games, list | tuple | Mapping)
        if agents is None:
            samples = (x.replace(SEED, "0") if has_seed(x) else x for x, _ in entries)
            agents = min((default_field(self._find_game(x)[1]) for x in samples), key=len)
        self._both_orders = alternate is None
        orders = [False, True] if alternate is None else alternate
        chosen = {
            "games": [*({k: g} if k else g for g, k in entries)],
            "agents": agents,
            "alternate": orders,
        }
        if isinstance(table["seeds"], numbers.Real):
            chosen["seeds"] = range(whole_number("seeds", table["seeds"], 1))
        self._grid = Grid.checked({"averaging": "best"} | dict(table) | chosen, Path())
        self._measure = measure
        known = {*COLUMNS, *self._grid.options["track"], "exploitability", CPU_SECONDS}  # type: ignore[misc]
        if measure is not None and not {measure, column_of(str(measure))} & known:
            raise unknown_name("measure", str(measure), known)
        self._set_up()
        learners = [
            each
            for entry in self.comparison.entries
            for each in entry.trials[0].run.learners  # type: ignore[union-attr]
        ]
        # A gap that one agent learns to close is measured for all, and is what they are judged by.
        if learned := max(map(gaps_learned, learners), key=len):
            self._grid.options["track"] |= dict.fromkeys(learned)  # type: ignore[operator]
            self._measure = measure or learned[0]
        if measure in _ONLY_IF_TRACKED and measure not in self._grid.options["track"]:  # type: ignore[operator]
            raise InputError(f"To compare by {measure}, pass track=[{measure!r}] (--track).")
        # An average that one agent brings along is on offer to all.
        shared = powers_of(self._grid.options.get("averaging", "own"))
        own = {each.average_power for each in learners if each.shared_powers} - set(shared)
        if own:
            self._grid.options["averaging"] = sorted({*shared, *own})
        if own or learned:
            self._set_up()
        warn_of_unused_seeds(self._grid, list(self._places))

    def _find_game(self, entry: GameLike) -> tuple[str, Game]:
        key = entry if isinstance(entry, str) else id(entry)
        if key not in self._loaded:
            self._loaded[key] = load_game(entry, **self._limits)
        return self._loaded[key].name, self._loaded[key]

    def _entries(self) -> Iterator[Entry]:
        """Each with its trials and their cells, which `_places` also gets in order."""
        firsts = {cell.game_number: cell for cell in reversed(self._cells)}
        firsts = dict(sorted(firsts.items()))
        names = distinct_labels([x.game_label or x.game_title for x in firsts.values()])
        titles = titles_of([*names], [x.game_label for x in firsts.values()])
        named = dict(zip(firsts, zip(names, titles, strict=True), strict=True))
        entries: dict[Any, Entry] = {}
        trials: dict[Any, Trial] = {}
        for cell in self._cells:
            game, label = firsts[cell.game_number].game, cell.lineup.label
            assert isinstance(game, Game)
            if self._both_orders and cell.alternate and not game.is_two_player_constant_sum:
                continue
            if (place := (cell.game_number, label, cell.alternate)) not in entries:
                marked = cell.alternate and (
                    len(self._grid.alternate) > 1 or not cell.lineup.is_named
                )
                name = label + ALTERNATING * marked
                entries[place] = Entry(
                    *named[cell.game_number], game, name, label, cell.alternate, self._measure
                )
            if (key := (*place, *cell.lineup.tuned.values())) not in trials:
                entries[place].trials.append(trials.setdefault(key, Trial()))
            trials[key].cells.append(cell)
            self._places[cell] = entries[place], trials[key]
        yield from entries.values()

    def _set_up(self) -> None:
        """Each entry gets its first run, at round 0."""
        grid = self._grid
        self._cells = list(all_cells(grid, self._find_game))
        self._places: dict[Cell, tuple[Entry, Trial]] = {}
        entries = list(self._entries())
        for entry in entries:
            first, *others = entry.trials
            try:
                first.run = new_run(first.cells[0])
                for trial in others if entry.game is entries[0].game else ():
                    Seating(entry.game).seats(trial.cells[0].agents)
            except Exception as error:
                error.add_note(f"That is {entry.label} on {entry.game_name}.")
                raise
        powers = powers_of(grid.options.get("averaging", "own"))
        on_processor = entries[0].trials[0].run.device == CPU  # type: ignore[union-attr]
        self.comparison = Comparison(entries, self._single, powers, on_processor)

    @property
    def total_rounds(self) -> int:
        return sum(cell.rounds for cell in self._places)

    @property
    def all_failed(self) -> bool:
        return len(self.comparison.failures) == len(self._places)

    def _enter(self, cell: Cell, result: Result, error: Exception | None) -> None:
        entry, trial = self._places[cell]
        trial.results[cell] = result
        if error is not None:
            details = [trial.tuned, f"seed {cell.seed}" * (len(trial.cells) > 1)]
            suffix = ", ".join(filter(None, details))
            self.comparison.failures[self.comparison.key(entry, suffix and f" [{suffix}]")] = error
            name = entry.name + (suffix and f" [{suffix}]")
            logger.warning("On %s, %s failed: %s", entry.game_name, name, cause_of(error))
        if all(len(each.results) == len(each.cells) for each in reversed(entry.trials)):
            for each in entry.trials:
                each.run = each.run if each is entry.best else None

    def _play_here(self, on_progress: OnProgress) -> None:
        for cell, (_, trial) in self._places.items():
            try:
                is_first = cell is trial.cells[0]
                run = trial.run if is_first and trial.run else new_run(cell)
            except Exception as error:
                self._enter(cell, {"error": cause_of(error)}, error)
                continue
            trial.run = run if is_first else trial.run
            self._enter(cell, *play(cell, run, on_progress))

    def _play_elsewhere(self, workers: int, scheduler: Any, on_progress: OnProgress) -> None:
        # A worker sends every run back only if somebody is watching.
        originals = {
            replace(
                sent, returns_run=bool(on_progress) or cell is self._places[cell][1].cells[0]
            ): cell
            for cell, sent in zip(self._cells, portable_cells(self._grid), strict=True)
            if cell in self._places
        }
        options = self._grid.options
        with closing(finishing(list(originals), workers, scheduler)) as results:
            for sent, result in results:
                cell, run = originals[sent], None
                trial = self._places[cell][1]
                if saved := result.pop("saved", None):
                    assert isinstance(cell.game, Game)
                    run = run_from(cell.game, saved, options["track"], 1, CPU)
                    trial.run = run if cell is trial.cells[0] else trial.run
                self._enter(cell, result, LrlError(result["error"]) if "error" in result else None)
                if run and on_progress:
                    on_progress(run)

    def play(self, workers: int | None, scheduler: Any, on_progress: OnProgress) -> None:
        """A run that fails does not stop the others."""
        workers = checked_workers(workers, scheduler, 1)
        try:
            if workers == 1 and scheduler is None:
                self._play_here(on_progress)
            else:
                self._play_elsewhere(workers, scheduler, on_progress)
        finally:
            for cell, (_, trial) in self._places.items():
                if trial.run and cell is trial.cells[0] and cell not in trial.results:
                    trial.results[cell] = result_so_far(cell, trial.run)


def compare(
    game: GameLike | Sequence[GameLike] | Mapping[str, GameLike],
    agents: Sequence[AgentLike] | Mapping[str, AgentLike] | None = None,
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    measure: str | None = None,
    seeds: int | Sequence[int] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    on_progress: OnProgress = None,
    **options: Unpack[RunOptions],
) -> Comparison:
    """Train each agent against itself for `rounds` rounds, on a game, a list of them or a suite.

    All agents get the same choice of averages; `averaging="own"` gives each its published one.
    In a two-player constant-sum game all run with simultaneous and with alternating updates, and
    elsewhere with simultaneous ones. `alternate=True` or `False` gives just that order.

    A setting is tuned for each game if it has several values, as in "omwu:eta=[0.1,1]" or in
    `settings`. The lowest `measure` wins: NashConv, or in a general-sum game the CCE gap. With
    trigger-oftrl among the agents, it is the gap that it learns to close.

    `seeds` is a list or a count, for `start="random"` and for `{seed}` in games and specs.
    `options` are those of `train`. Runs take one thread each, in this process or in `workers`.

    A run that fails is logged and listed in `failures`. If all do, or after Ctrl-C, the
    exception's attribute `comparison` has what was played.
    """
    for key in options.keys() - RunOptions.__annotations__.keys():
        raise unknown_name("option", key, _KEYWORDS)
    checked_workers(workers, scheduler, 1)
    table = {
        "games": game,
        "agents": agents,
        "rounds": whole_number("rounds", rounds, 1),
        "alternate": None if alternate is None else flag("alternate", alternate),
        "settings": settings or {},
        "seeds": seeds,
    }
    contest = Contest(table | {key: x for key, x in options.items() if x is not None}, measure)
    try:
        contest.play(workers, scheduler, on_progress)
        if contest.all_failed:
            raise next(iter(contest.comparison.failures.values()))
    except BaseException as error:
        hand_over(error, "comparison", contest.comparison)
        raise
    return contest.comparison


_KEYWORDS = [*inspect.getfullargspec(compare).kwonlyargs, *RunOptions.__annotations__]
