"""Installs the peers, and asks them for their figures."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
_NOREGRET_NEEDS = "open_spiel gurobipy ordered-set orjson pokerkit scipy sparse-dot-mkl tqdm"
# noregret pins an old OpenSpiel and CUDA's CuPy, and runs without either.
_RECIPES = {
    "liteefg": (sys.executable, ["liteefg==1.0.0 open_spiel"]),
    "noregret": ("python3.12", ["--no-deps noregret==0.0.0.dev17", _NOREGRET_NEEDS]),
    "pgx": (sys.executable, ["pgx==2.6.0"]),
}
_SOLVERS = ("liteefg", "noregret")


class Peers:
    """`folder` holds a virtual environment named for each peer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self.figures = cache(self._figures)

    def _python(self, peer: str) -> Path:
        return self._folder / peer / "bin" / "python"

    @property
    def missing(self) -> list[str]:
        return [peer for peer in _RECIPES if not self._python(peer).exists()]

    def install(self) -> None:
        for peer in self.missing:
            python, steps = _RECIPES[peer]
            try:
                subprocess.run([python, "-m", "venv", self._folder / peer], check=True)
                for step in steps:
                    subprocess.run(
                        [self._python(peer), "-m", "pip", "install", "-q", *step.split()],
                        check=True,
                    )
            except (OSError, subprocess.CalledProcessError) as error:
                shutil.rmtree(self._folder / peer, ignore_errors=True)
                print(f"Could not install {peer}: {error}")

    def _figures(self, peer: str, game: str) -> dict[str, float]:
        if peer in self.missing or (peer == "noregret" and "players=3" in game):
            return {}
        with tempfile.TemporaryDirectory() as home:  # LiteEFG caches games there.
            threads = dict.fromkeys(
                ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
            )
            environment = os.environ | threads | {"HOME": home}
            command = [self._python(peer), "-m", f"benchmarks.peers.time_{peer}", game]
            output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
        return json.loads(output.splitlines()[-1])

    def best(self, game: str, figure: str) -> tuple[float, str] | None:
        """The lowest figure among the installed solvers, and whose it is."""
        found = [(self.figures(peer, game).get(figure), peer) for peer in _SOLVERS]
        return min(((value, peer) for value, peer in found if value is not None), default=None)
