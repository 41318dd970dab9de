"""Gambit's own example games, against values from pygambit. Their licence keeps them outside."""

import json

import pytest
from open_spiel.python.algorithms import exploitability

import lrl_agents as lrl
from support import ROOT

FOLDER = ROOT.parent / "shared" / "gambit"
if not FOLDER.is_dir():
    pytest.skip("Gambit's example games are not here", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["perfect_recall"]])
def test_uniform_play_has_the_expected_values(name):
    game = lrl.load_game(FOLDER / name)
    uniform = lrl.TreeplexPolicy(game, [tree.uniform() for tree in game.treeplexes])
    result = lrl.evaluate(game, uniform)
    assert result.values == pytest.approx(EXPECTED[name]["uniform_values"], rel=1e-12)
    assert result.gains.max() == pytest.approx(EXPECTED[name]["uniform_max_gain"], rel=1e-12)


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if not EXPECTED[name]["perfect_recall"]]
)
def test_imperfect_recall_is_refused(name):
    with pytest.raises(lrl.InputError, match=r"line \d+: .*imperfect recall.*line \d+.*add_recall"):
        lrl.load_game(FOLDER / name)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".efg")])
def test_openspiel_finds_the_same_nash_conv(name):
    game = lrl.load_game(FOLDER / name, add_recall=True)
    run = lrl.train(game, "cfr", rounds=3)
    theirs = exploitability.nash_conv(game.openspiel.game, run.average_policy())
    assert run.nash_conv == pytest.approx(theirs, rel=1e-9, abs=1e-12)
