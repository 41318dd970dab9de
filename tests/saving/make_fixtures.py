"""Writes the runs in the present format's folder, which every later version must open and resume.

Run `python tests/saving/make_fixtures.py` to add one for a new learner. It leaves existing ones
alone, since they stand for the runs that users have on disk.
"""

from pathlib import Path

import numpy as np

import lrl_agents as lrl
from lrl_agents._support.text import json_bytes
from lrl_agents.games.finite import FiniteGame
from lrl_agents.learners.registry import LEARNERS
from lrl_agents.storage.folder import REGISTER
from lrl_agents.storage.run_files import FORMAT

FOLDER = Path(__file__).with_name(f"format{FORMAT}")
ROUNDS, MORE_ROUNDS = 7, 8


def matrix_game():
    payoffs = np.array([[1.0, -2.0, 0.5], [-1.0, 3.0, 0.0]])
    return lrl.normal_form_game([payoffs, payoffs[::-1] ** 2 / 4])


def self_play(agent):
    try:
        return lrl.Run("kuhn_poker", agent)
    except lrl.InputError:  # It plays only normal-form games.
        return lrl.Run(matrix_game(), agent)


def runs():
    for name in LEARNERS:
        yield name, self_play(name)
    yield "fixed-steps", lrl.Run("kuhn_poker", ["lrl-oftrl:eta=0.5", "omwu:eta=0.5"])
    yield "not-optimistic", lrl.Run("kuhn_poker", "lrl-oftrl:optimistic=false")
    yield "alternating-against-nash", lrl.Run("kuhn_poker", ["cfr+", "nash"], alternate=True)
    yield "cournot", lrl.Run("cournot", "lrl-oftrl:eta=theory")
    yield "routing", lrl.Run("braess", "lrl-oftrl")
    yield "routing-ogda", lrl.Run("braess", "ogda")
    yield "tracked", lrl.Run(matrix_game(), "cfr", track=["path_length"])


def write(run, directory):
    run.advance(ROUNDS).save(directory)
    for name in (".lock", REGISTER, "history.csv"):
        (directory / name).unlink(missing_ok=True)
    later = run.advance(MORE_ROUNDS).summary()
    finite = isinstance(run.game, FiniteGame)
    later["policy"] = run.average_policy().table() if finite else run.average_strategies()
    (directory / "resumed.json").write_bytes(json_bytes(later))


if __name__ == "__main__":
    for name, run in runs():
        if not (FOLDER / name).exists():
            write(run, FOLDER / name)
            print(f"Wrote {name}.")
