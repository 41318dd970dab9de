import json
from pathlib import Path

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.storage import run_files

TABLES = np.random.default_rng(3).uniform(size=(2, 3, 4))
OLD_SAVES = sorted(Path(__file__).parents[1].glob("saving/format?/*/run.json"))


def welfare_by_round(game, rounds):
    run, welfare = lrl.Run(game), []
    for _ in range(rounds):
        welfare.append(lrl.evaluate(run.game, run.current_strategies()).values.sum())
        run.advance(1)
    return run, np.array(welfare)


def as_version_0_2_saved(run, folder, monkeypatch):
    def write_without_welfare(folder, facts, files, archives, note):
        results = {key: value for key, value in facts["results"].items() if key != "welfare"}
        new = "history.welfare", "ledger.late_payoff", "ledger.late_payoff_mass"
        archives = {
            role: {name: arrays[name] for name in arrays if name not in new}
            for role, arrays in archives.items()
        }
        run_files.write_files(folder, facts | {"results": results}, files, archives, note)

    with monkeypatch.context() as earlier:
        earlier.setattr("lrl_agents.storage.saved_run.write_files", write_without_welfare)
        run.save(folder)
    return lrl.load_run(folder)


@pytest.mark.parametrize(
    "game", [lrl.normal_form_game(TABLES), lrl.normal_form_game(TABLES + 1e6), "cournot(firms=3)"]
)
def test_welfare_is_that_of_the_joint_play_behind_cce_gap(game):
    run, welfare = welfare_by_round(game, 40)
    history = run.history
    assert history["cce_gap_power"].any()
    for row, rounds in enumerate(history["rounds"]):
        power = history["cce_gap_power"][row]
        expected = np.average(welfare[:rounds], weights=np.arange(1.0, rounds + 1) ** power)
        assert history["welfare"][row] == pytest.approx(expected, rel=1e-12)
    assert run.welfare == run.summary()["welfare"] == history["welfare"][-1]


def test_there_is_no_welfare_without_joint_play():
    assert lrl.train("kuhn_poker", rounds=5, alternate=True).welfare is None
    assert lrl.Run("kuhn_poker").welfare is None


@pytest.mark.parametrize("manifest", OLD_SAVES, ids=lambda path: "-".join(path.parts[-3:-1]))
def test_every_old_save_with_equal_weights_shows_its_welfare(manifest):
    run, results = lrl.load_run(manifest.parent), json.loads(manifest.read_text())["results"]
    if results["cce_gap"] is None:
        assert run.welfare is None
    elif not run.cce_gap_power:
        assert run.welfare == pytest.approx(sum(results["mean_payoff"]), abs=1e-12)
        assert run.history["welfare"][-1] == run.welfare


def test_an_old_save_with_late_weights_shows_what_follows_from_its_sums(tmp_path, monkeypatch):
    run = lrl.train(lrl.normal_form_game(TABLES), rounds=50)
    old = as_version_0_2_saved(run, tmp_path, monkeypatch)
    assert old.cce_gap_power == 10
    assert old.welfare == pytest.approx(run.welfare, rel=1e-14)
    known = (run.history["cce_gap_power"] == 0) | (run.history["rounds"] == 50)
    expected = np.where(known, run.history["welfare"], np.nan)
    assert old.history["welfare"] == pytest.approx(expected, nan_ok=True)
    assert old.advance(10).welfare == run.advance(10).welfare


def test_payoffs_that_an_old_save_never_summed_are_missing_until_they_fade(tmp_path, monkeypatch):
    run = lrl.train("cournot(firms=3)", rounds=20)
    old = as_version_0_2_saved(run, tmp_path, monkeypatch)
    assert old.welfare is None
    assert old.advance(10).welfare is None
    assert old.advance(470).welfare == pytest.approx(run.advance(480).welfare, rel=1e-12)
