"""Which games count as the saved one. Version 0.1.0 wrote `old_saves/`: seven rounds of `AGENT`."""

from pathlib import Path

import numpy as np
import pytest

import lrl_agents as lrl

OLD = Path(__file__).with_name("old_saves")
AGENT = "lrl-oftrl:eta=0.1"
RPS = np.array([[0.0, -1, 2], [1, 0, -1], [-1, 1, 0]])


def cournot(fixed=0.0, rate=0.1):
    return lrl.Cournot(
        2, price=lambda total: 1 - total, cost=lambda q: rate * q + fixed, capacity=1
    )


def simplexes(matrix=RPS, offset=1e6, **more):
    def gradient(player, x):
        return (matrix @ x[1], -x[0] @ matrix)[player] + offset

    return lrl.ConvexGame([lrl.Simplex(3)] * 2, gradient, multilinear=True, **more)


@pytest.mark.parametrize(
    ("name", "game"),
    [
        *((name, None) for name in ("offset-table", "offset-tree", "offset-graph", "rps")),
        ("offset-table", lrl.normal_form_game([RPS + 1e9, 1e9 - RPS])),
        ("rps", "matrix_rps"),
        ("cournot", cournot()),
        ("simplexes", simplexes()),
    ],
)
def test_old_saves_go_on_as_a_new_run_would(name, game):
    run = lrl.load_run(OLD / name, game).advance(3000)
    fresh = lrl.train(run.game, AGENT, 3007)
    assert run.game.is_matrix == (name in ("offset-table", "offset-graph", "rps"))
    assert run.regret == pytest.approx(fresh.regret, abs=1e-2)
    assert run.nash_conv == pytest.approx(fresh.nash_conv, abs=1e-6)
    assert run.mean_payoff == pytest.approx(fresh.mean_payoff, abs=1e-5)


OTHERS = [
    ("cournot", cournot, lambda: cournot(fixed=0.01)),
    ("cournot", cournot, lambda: cournot(rate=0.1 + 1e-8)),
    ("simplexes", simplexes, lambda: simplexes(RPS + np.diag([0, 0.01, 0]))),
    ("simplexes", simplexes, lambda: simplexes(offset=1e6 + 0.01)),
]


@pytest.mark.parametrize(("name", "game", "other"), OTHERS)
def test_another_game_of_code_is_refused(name, game, other, tmp_path):
    lrl.train(game(), AGENT, 7, out=tmp_path)
    assert lrl.load_run(tmp_path, game()).advance(1).rounds == 8
    assert game().fingerprint == game().fingerprint != other().fingerprint
    for folder in (tmp_path, OLD / name):
        with pytest.raises(lrl.InputError, match="different game"):
            lrl.load_run(folder, other())


def test_another_machines_rounding_makes_no_other_game(tmp_path):
    lrl.train(simplexes(offset=0), AGENT, 7, out=tmp_path)
    assert lrl.load_run(tmp_path, simplexes(RPS * (1 + 4e-16), offset=0)).rounds == 7


def test_a_game_that_is_singular_on_its_boundary_can_be_saved(tmp_path):
    game = lrl.ConvexGame([lrl.Simplex(4)], lambda player, x: np.arange(1, 5) / x[0])
    lrl.train(game, AGENT, 3, out=tmp_path)
    assert lrl.load_run(tmp_path, game).rounds == 3


def test_an_offset_survives_saving(tmp_path):
    game = lrl.load_run(OLD / "offset-tree").game
    lrl.train(game, "cfr+", 10, out=tmp_path)
    run, whole = lrl.load_run(tmp_path).advance(90), lrl.train(game, "cfr+", 100)
    assert (run.regret.tolist(), run.mean_payoff.tolist()) == (
        whole.regret.tolist(),
        whole.mean_payoff.tolist(),
    )
