"""`sweep`: a grid of runs, on this machine or a Dask cluster, that goes on where it left off."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lrl_agents._runtime.threads import available_cores
from lrl_agents._support.files import PathLike, write_file
from lrl_agents._support.text import csv_bytes, json_bytes
from lrl_agents.errors import InputError
from lrl_agents.experiments.plots.curves import plot_panels
from lrl_agents.experiments.sweeps.cells import Cell, cells_of
from lrl_agents.experiments.sweeps.dispatch import checked_workers, finishing
from lrl_agents.experiments.sweeps.grid import Grid, read_toml
from lrl_agents.experiments.sweeps.options import is_on_cpu
from lrl_agents.experiments.sweeps.playing import Result
from lrl_agents.experiments.sweeps.report import PLOTS, Drawing, drawings_of, rows_of, write_plots
from lrl_agents.play.run import checked_threads
from lrl_agents.storage.folder import Folder, is_empty, open_folder
from lrl_agents.storage.run_files import digest_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_CELLS, _TABLE = "sweep-cells", "results.csv"


@dataclass(frozen=True)
class Sweep:
    directory: Path
    rows: list[dict[str, Any]]
    """A row for each cell, as in `results.csv`, in the order of the grid."""
    skipped: int
    """How many cells an earlier call had finished."""
    _drawings: list[Drawing] = field(default_factory=list, compare=False)
    _on_cpu: bool = True

    def plot(
        self,
        against: str = "rounds",
        measure: str = "nash_conv",
        *,
        width: float | None = None,
        columns: int | None = None,
    ) -> "Figure":
        """One measure on each game, as `Comparison.plot` draws it."""
        panels = (each.panel._replace(measure=measure) for each in self._drawings)
        if not (shown := [panel for panel in panels if not panel.is_empty]):
            raise InputError(f"No finished cell has {measure!r}.")
        footnote = " ".join(each.footnote for each in self._drawings)
        return plot_panels(shown, against, footnote, self._on_cpu, width, columns)

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]

    def summary(self) -> dict[str, Any]:
        lists = {"rows": self.rows, "failures": self.failures}
        return {"directory": str(self.directory), "skipped": self.skipped, **lists}

    def __repr__(self) -> str:
        return (
            f"<Sweep of {len(self.rows)} cells, {len(self.failures)} failed, in {self.directory}>"
        )


def _path_of(directory: Path, cell: Cell) -> Path:
    return directory / _CELLS / f"{cell.key}.json"


def _keep(directory: Path, cell: Cell, result: Result) -> None:
    kept = {"checksum": digest_of([cell.key, result]), "result": result}
    write_file(_path_of(directory, cell), json_bytes(kept))


def _kept(folder: Folder, cell: Cell) -> Result | None:
    path = _path_of(folder.path, cell)
    if not path.exists():
        return None
    with suppress(ValueError, KeyError, TypeError):
        kept = json.loads(path.read_text(encoding="utf-8-sig"))
        if kept["checksum"] == digest_of([cell.key, kept["result"]]):
            return kept["result"]
    logger.warning("%s is damaged, so its cell runs again.", path)
    folder.set_aside(f"{_CELLS}/{path.name}")
    return None


def _require_a_sweeps(path: Path) -> None:
    if not ((path / _CELLS).is_dir() or is_empty(path)):
        raise InputError(f"{path} holds files that are not a sweep's. Choose another directory.")


def _grid_and_out(
    grid: PathLike | Mapping[str, Any], out: PathLike | None
) -> tuple[Grid, PathLike]:
    if isinstance(grid, str | os.PathLike):
        path = Path(grid).expanduser()
        checked = Grid.checked(read_toml(path), path.parent)
        return checked, out or path.with_name(f"{path.stem}-results")
    if not isinstance(grid, Mapping) or out is None:
        raise InputError("A sweep takes a TOML file, or a dict and a directory for the results.")
    return Grid.checked(grid, Path()), out


def sweep(
    grid: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Sweep:
    """Run every cell of a grid, given as a TOML file or a dict, that `out` does not yet hold.

    Cells run in `workers` processes, by default one a core, or on Dask if `scheduler` is an
    address, a cluster or a client. Each takes `threads`, by default one. A cell that fails is
    logged, listed in `failures` and tried again by the next call.
    `on_progress(finished, total)` is called as cells finish.
    """
    checked, out = _grid_and_out(grid, out)
    on_cpu = is_on_cpu(checked.options)
    workers = checked_workers(workers, scheduler, available_cores() if on_cpu else 1)
    if threads is not None:
        checked.options["threads"] = checked_threads(threads)
    cells = cells_of(checked)
    directory = Path(out).expanduser()
    with open_folder(directory, overwrite=False, check=_require_a_sweeps) as folder:
        (directory / _CELLS).mkdir(exist_ok=True)
        results = {cell.key: kept for cell in cells if (kept := _kept(folder, cell))}
        waiting = [cell for cell in cells if cell.key not in results]

        def write_table() -> list[dict[str, Any]]:
            rows = rows_of(cells, results)
            folder.write("sweep table", {_TABLE: csv_bytes(rows)})
            return rows

        def report_progress() -> None:
            if on_progress is not None:
                on_progress(len(results), len(cells))

        # Whatever stops the sweep, the table and plots must not be those of an earlier grid.
        folder.remove(PLOTS)
        write_table()
        try:
            report_progress()
            with closing(finishing(waiting, workers, scheduler)) as finished:
                for cell, result in finished:
                    if "error" in result:
                        agents = " vs ".join(cell.specs)
                        logger.warning(
                            "%s on %s failed: %s", agents, cell.game_name, result["error"]
                        )
                    else:
                        _keep(directory, cell, result)
                    results[cell.key] = result
                    report_progress()
        finally:
            rows = write_table()
        write_plots(folder, drawings := drawings_of(cells, results))
    if repeats := sum("repeat_of" in row for row in rows):
        logger.warning(
            "In %d cells the seed changed nothing, so they are not independent samples. "
            "See the column repeat_of.",
            repeats,
        )
    return Sweep(directory, rows, len(cells) - len(waiting), drawings, on_cpu)
