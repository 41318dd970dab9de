"""Sets up and plays the runs of a comparison, in this process or in workers."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from lrl_agents._runtime.devices import CPU
from lrl_agents.errors import InputError, LrlError, cause_of, unknown_name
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
from lrl_agents.experiments.sweeps.lineups import LISTS
from lrl_agents.experiments.sweeps.options import RunOptions, is_on_cpu
from lrl_agents.experiments.sweeps.playing import Result, new_run, play, result_so_far
from lrl_agents.experiments.sweeps.report import ALTERNATING
from lrl_agents.experiments.trials import Entry, Trial
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.trigger_oftrl import gaps_learned
from lrl_agents.measures.trigger_gaps import IS_COARSE
from lrl_agents.play.averaging import powers_of
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.run import Run
from lrl_agents.play.saving import run_from
from lrl_agents.play.seats import Seating, distinct_labels
from lrl_agents.play.standing import COLUMNS

logger = logging.getLogger(__name__)

OnProgress = Callable[[Run], object] | None


def default_field(game: Game) -> list[str]:
    if not isinstance(game, FiniteGame):
        return ["lrl-oftrl", "ogda"]
    return ["lrl-oftrl", "omwu", "cfr+", "dcfr", "pcfr+", "pdcfr+"]


def _tracked(options: RunOptions) -> dict[str, Any]:
    return cast(dict[str, Any], options["track"])


def _check_measure(measure: str | None, tracked: Collection[str]) -> None:
    known = {*COLUMNS, *tracked, "exploitability", CPU_SECONDS}
    if measure is not None and not {measure, column_of(str(measure))} & known:
        raise unknown_name("measure", str(measure), known)
    if measure in ("path_length", *IS_COARSE) and measure not in tracked:
        raise InputError(f"To compare by {measure}, pass track=[{measure!r}] (--track).")


class Contest:
    """A comparison before it is played. Setting it up finds a bad agent or option.

    `table` has the keys of a sweep. `alternate` and `agents` may be None.
    """

    def __init__(self, table: Mapping[str, Any], measure: str | None) -> None:
        self._loaded: dict[Any, Game] = {}
        self._limits = {key: table[key] for key in ("add_recall", "max_nodes") if key in table}
        self._both_orders, self._measure = table["alternate"] is None, measure
        self._grid = Grid.checked(self._filled_in(table), Path())
        for lineup in self._grid.lineups:
            if len(lineup.agents) > 1:
                raise InputError(
                    f"{lineup.label} is a list, and here each agent plays itself. To tune a "
                    'setting, write "omwu:eta=[1,3]" or pass settings={"label": {"eta": [1, 3]}}. '
                    "For agents that meet each other, use match or sweep."
                )
        is_list = isinstance(table["games"], LISTS | Mapping)
        self._single = len(self._grid.games) == 1 and not is_list
        self._set_up()
        if self._share_what_some_bring():
            self._set_up()
        _check_measure(self._measure, _tracked(self._grid.options))
        warn_of_unused_seeds(self._grid, list(self._places))

    def _filled_in(self, table: Mapping[str, Any]) -> dict[str, Any]:
        filled = {"averaging": "best", **table}
        if self._both_orders:
            filled["alternate"] = [False, True]
        if table["agents"] is None:
            games = (
                x.replace(SEED, "0") if has_seed(x) else x for x, _ in games_of(table["games"])
            )
            filled["agents"] = min((default_field(self._find_game(x)[1]) for x in games), key=len)
        return filled

    def _share_what_some_bring(self) -> bool:
        """Give all agents the averages that some have, and judge all by a gap that some learn."""
        runs = (run for entry in self.comparison.entries if (run := entry.trials[0].run))
        learners, options = [each for run in runs for each in run.learners], self._grid.options
        shared = set(self.comparison.powers)
        if powers := {each.average_power for each in learners if each.shared_powers} - shared:
            options["averaging"] = sorted(shared | powers)
        if gaps := max(map(gaps_learned, learners), key=len):
            options["track"] = _tracked(options) | dict.fromkeys(gaps)
            self._measure = self._measure or gaps[0]
        return bool(powers or gaps)

    def _find_game(self, entry: GameLike) -> tuple[str, Game]:
        key = entry if isinstance(entry, str) else id(entry)
        if key not in self._loaded:
            self._loaded[key] = load_game(entry, **self._limits)
        return self._loaded[key].name, self._loaded[key]

    def _entries(self) -> list[Entry]:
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
        return list(entries.values())

    def _set_up(self) -> None:
        """Each entry gets its first run, at round 0."""
        grid = self._grid
        self._cells = list(all_cells(grid, self._find_game))
        self._places: dict[Cell, tuple[Entry, Trial]] = {}
        entries = self._entries()
        if len({(entry.game_name, entry.name) for entry in entries}) < len(entries):
            raise InputError(f"A label ends in{ALTERNATING}, and so names another agent's run.")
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
        self.comparison = Comparison(entries, self._single, powers, is_on_cpu(grid.options))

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
            suffix = f" [{', '.join(filter(None, details))}]" if any(details) else ""
            self.comparison.failures[self.comparison.key(entry, suffix)] = error
            name = entry.name + suffix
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
        originals: dict[Cell, Cell] = {}
        for cell, sent in zip(self._cells, portable_cells(self._grid), strict=True):
            if cell in self._places:
                is_wanted = on_progress is not None or cell is self._places[cell][1].cells[0]
                originals[replace(sent, returns_run=is_wanted)] = cell
        with closing(finishing(list(originals), workers, scheduler, unfinished=True)) as results:
            for sent, result in results:
                cell, run = originals[sent], None
                trial = self._places[cell][1]
                if saved := result.pop("saved", None):
                    assert isinstance(cell.game, Game)
                    run = run_from(cell.game, saved, cell.options["track"], 1, CPU)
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
