import pickle

import pyspiel
import pytest

import lrl_agents as lrl
import lrl_envs
from lrl_agents.interop.openspiel.names import identity, openspiel_game
from lrl_agents.interop.openspiel.recipes import game_of_recipe
from lrl_agents.interop.openspiel.strings import title
from support import ROOT

SHERIFF = "sheriff(item_value={!r},num_rounds=1,max_items=1)".format


def assert_travels(source, folder):
    run = lrl.train(source, "cfr+", 5)
    run.save(folder / "run")
    for policy in (
        lrl.load_run(folder / "run").average_policy(),
        pickle.loads(pickle.dumps(run.average_policy())),
    ):
        assert identity(policy.game) == identity(run.average_policy().game)
        assert lrl.evaluate(source, policy.to_tabular()).nash_conv == pytest.approx(run.nash_conv)


@pytest.mark.parametrize("value", [1 / 3, 0.1 + 0.2, 1e-20, 2.718281828459045e-7])
@pytest.mark.parametrize("wrapper", ["{}", "misere(game={})"])
def test_parameters_travel_exactly(tmp_path, wrapper, value):
    text = wrapper.format(SHERIFF(value))
    assert_travels(text, tmp_path)
    assert identity(openspiel_game(lrl.load_game(text).name)) == identity(openspiel_game(text))


@pytest.mark.parametrize("name", ["k (1).efg", "a, b.efg", "a,b=c.efg", "k).efg", "[1,2]", "1-2"])
def test_a_file_may_have_any_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(pyspiel.get_kuhn_poker_efg_data())
    assert lrl.solve(f"efg_game(filename={name})").values[0] == pytest.approx(-1 / 18)
    assert_travels(f"efg_game(filename={name})", tmp_path)


def test_a_gambit_file_may_be_named_like_a_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chess (1).efg").write_bytes(
        (ROOT / "tests/gambit/games/smuggler.efg").read_bytes()
    )
    assert lrl_envs.env("chess (1).efg").game.get_type().long_name == "chess (1).efg"


@pytest.mark.parametrize("value", [1 / 3, 0.1 + 0.2, 2**0.5, 0.123456789012345678, 0.01**0.77])
def test_a_format_1_recipe_is_repaired_by_its_fingerprint(value):
    exact = lrl.load_game(SHERIFF(value))
    recipe = {"openspiel": str(exact.openspiel.game), "add_recall": False, "max_nodes": 1000}
    assert lrl.load_game(recipe["openspiel"]).fingerprint != exact.fingerprint
    assert game_of_recipe(recipe, exact.fingerprint).fingerprint == exact.fingerprint


def test_a_sweeps_worker_gets_the_exact_game(tmp_path):
    games = [SHERIFF(1 / 3), openspiel_game(SHERIFF(1 / 7))]
    rows = lrl.sweep({"games": games, "agents": ["cfr+"], "rounds": 3}, tmp_path, workers=1).rows
    assert [row["fingerprint"] for row in rows] == [lrl.load_game(g).fingerprint for g in games]


def test_a_long_game_string_is_shortened_and_stays_distinct():
    def endgame(last):
        reaches = " ".join(["0.5"] * 2651 + [last])
        return openspiel_game(
            f"universal_poker(numRanks=13,numHoleCards=2,handReaches={reaches},potSize=200)"
        )

    first, second = title(endgame("0.1")), title(endgame("0.2"))
    assert first != second
    assert len(first) < 200
    assert "potSize=200" in first
    with pytest.raises(lrl.InputError) as caught:
        lrl.load_game(f"universal_poker(handReaches={'x ' * 3000},numRanks=1.5)")
    assert len(str(caught.value)) < 500
