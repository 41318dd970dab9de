"""`load_run`: opens a saved run."""

from lrl_agents._runtime.devices import CPU, checked_device
from lrl_agents._support.files import PathLike
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.interop.loading import GameLike
from lrl_agents.play.archive import Archive
from lrl_agents.play.own_measures import Track, split_track
from lrl_agents.play.run import Goal, Run
from lrl_agents.storage.saved_run import SavedRun, read_run


def run_from(game: Game, saved: SavedRun, track: Track, threads: int | None, device: str) -> Run:
    run, measures = Run.__new__(Run), split_track(track)[1]
    run._set_up(Archive(game, saved), saved.facts["alternate"], threads, device, measures)
    return run


def load_run(
    directory: PathLike,
    game: GameLike | None = None,
    *,
    track: Track = None,
    threads: int | None = None,
    device: str = CPU,
) -> Run:
    """Open a saved run, to read its results or to `advance` it. The files are left as they are.

    Only a game made of Python code must be passed again. Any `game` must be the saved one.
    It goes on on `device`, wherever it was played before.
    A save holds the values of your own measures, and not their code: `track` names them again.
    """
    device = checked_device(device)
    compiled, saved, checksum = read_run(directory, game, threads)
    if added := set(split_track(track)[0]) - set(saved.facts["tracked"]):
        raise InputError(f"{min(added)} is a sum over all rounds, so it cannot be added later.")
    run = run_from(compiled, saved, track, threads, device)
    run.goal = saved.facts["goal"] and Goal(**saved.facts["goal"])
    run.checkpoints.add(checksum)
    return run
