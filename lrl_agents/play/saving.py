"""`load_run`: opens a saved run."""

from lrl_agents._runtime.devices import CPU, checked_device
from lrl_agents._support.files import PathLike
from lrl_agents.interop.loading import GameLike
from lrl_agents.play.archive import Archive
from lrl_agents.play.run import Goal, Run
from lrl_agents.storage.saved_run import read_run


def load_run(
    directory: PathLike,
    game: GameLike | None = None,
    *,
    threads: int | None = None,
    device: str = CPU,
) -> Run:
    """Open a saved run, to read its results or to `advance` it. The files are left as they are.

    Only a game made of Python code must be passed again. Any `game` must be the saved one.
    It goes on on `device`, wherever it was played before.
    """
    device = checked_device(device)
    compiled, saved, checksum = read_run(directory, game, threads)
    run = Run.__new__(Run)
    run._set_up(Archive(compiled, saved), saved.facts["alternate"], threads, device)
    run.goal = saved.facts["goal"] and Goal(**saved.facts["goal"])
    run.checkpoints.add(checksum)
    return run
