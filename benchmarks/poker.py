"""Hold'em endgames beside postflop-solver, on one thread and in processor time.

Our times include setting up, checking the gap, and the policy. The peer's are its rounds alone.
`driver SPOT ROUNDS` is a program that times it on an endgame file, with the default bet sizes.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import lrl_agents as lrl
from benchmarks.common import duration, peak_bytes, report
from lrl_agents.games.poker.cards import range_weights

_OPEN = "22+,A2s+,K8s+,Q9s+,J9s+,T8s+,97s+,86s+,76s,65s,A9o+,KTo+,QTo+,JTo"
_CALL = "JJ-22,AQs-A2s,K2s+,Q5s+,J7s+,T7s+,96s+,85s+,75s+,64s+,54s,AQo-A2o,K9o+,Q9o+,J9o+,T9o:0.5"
# The solver's constants were chosen on the first of these and on the three subgames.
RIVERS = {
    "every hand": ("4s8hTc9h2s", 500, None, None),
    "paired board": ("JdJc5h2s9d", 1400, _CALL, _OPEN),
    "flush board": ("Qc8c3cTh6c", 800, _CALL, None),
}
TURNS = {"a turn": ("Kh9d4d2c", 3000, _CALL, _OPEN)}
_LEDUC13 = (
    "universal_poker(betting=limit,numPlayers=2,numRounds=2,blind=1 1,raiseSize=2 4,"
    "firstPlayer=1 1,maxRaises=2 2,numSuits=2,numRanks=13,numHoleCards=1,numBoardCards=0 1)"
)


def _cpu(job: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def _files(spots: dict, endgames: Path | None, names: list[str]) -> Iterator[tuple[str, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        for name, (board, pot, *ranges) in spots.items():
            reach = " ".join(str(each) for text in ranges for each in range_weights(name, text))
            path = Path(folder) / "spot.txt"
            street = len(board) // 2 - 1
            path.write_text(f"-round {street}\n-board {board}\n-pot {pot}\n-reach {reach}")
            yield name, path
    yield from ((name, endgames / f"{name}.txt") for name in names if endgames)


def _peer(driver: Path | None, path: Path, rounds: int, last: str) -> str:
    """What the driver prints, up to the line with `last`."""
    if driver is None:
        return ""
    printed = ""
    with subprocess.Popen([driver, path, str(rounds)], stdout=subprocess.PIPE, text=True) as peer:
        for line in peer.stdout:
            printed += line
            if last in line:
                peer.terminate()
    return printed


def _beside(job: str, ours: float, printed: str, pattern: str, unit: float, target: float) -> None:
    if found := re.search(pattern, printed):
        theirs = float(found[1]) * unit
        report(job, f"{duration(ours)}; peer {duration(theirs)}", theirs / ours, target)
    else:
        report(job, f"{duration(ours)}; {'the peer did not get there' if printed else 'no peer'}")


def _reached(share: str) -> str:
    return rf"<= {re.escape(share)} pot .* after (\S+) s"


def rivers(driver: Path | None, endgames: Path | None) -> None:
    for name, path in _files(RIVERS, endgames, ["subgame3"]):
        game = lrl.holdem(file=path)
        ours = _cpu(lambda g=game: lrl.train(g, "dcfr", 1000, alternate=True, threads=1).history)
        printed = _peer(driver, path, 1000, "ms each")
        _beside(f"{name}: a dcfr round", ours / 1000, printed, r"(\S+) ms each", 1e-3, 1.5)
        printed = _peer(driver, path, 10_000, "<= 0.01%")
        for share in ("0.1%", "0.01%"):
            ours = _cpu(lambda g=game, share=share: lrl.solve(g, share, threads=1))
            _beside(f"{name}: solve to {share} of the pot", ours, printed, _reached(share), 1, 2)

    ours = _cpu(lambda: lrl.load_game("leduc(ranks=13)"))
    with tempfile.TemporaryDirectory() as cache:
        walked = _in_new_process("load", _LEDUC13, {"LRL_CACHE_DIR": cache})[0]
    figures = f"{duration(ours)}; universal_poker {duration(walked)}"
    report("loading leduc(ranks=13)", figures, walked / ours, 20)


def turns(driver: Path | None, endgames: Path | None, large: bool = False) -> None:
    for name, path in _files({} if large else TURNS, endgames, [f"subgame{2 - large}"]):
        ours, memory = _in_new_process("solve", str(path), {})
        printed = _peer(driver, path, 3000, "<= 0.1%")
        _beside(f"{name}: solve to 0.1% of the pot", ours, printed, _reached("0.1%"), 1, 1)
        theirs = re.search(r"memory (\d+) B", printed)
        figures = f"{memory / 1e6:.0f} MB" + (
            f"; peer {int(theirs[1]) / 1e6:.0f} MB" if theirs else ""
        )
        ratio = memory / int(theirs[1]) if theirs else None
        report(f"{name}: memory, the game's included", figures, ratio, 4, at_most=True)


def _in_new_process(job: str, game: str, environment: dict[str, str]) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.poker", job, game]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def _measure(job: str, text: str) -> list[float]:
    """Seconds, and the bytes beyond those of Python with the kernels loaded."""
    if job == "load":
        before = os.times()
        lrl.load_game(text)
        return [sum(os.times()[:4]) - sum(before[:4])]  # A walk may use several processes.
    lrl.solve(lrl.holdem("Kh9d4d2c", 100, 100, range0="AA", range1="QQ"), "10%")
    floor, game = peak_bytes(), lrl.holdem(file=text)
    return [_cpu(lambda: lrl.solve(game, "0.1%", threads=1), 1), peak_bytes() - floor]


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
