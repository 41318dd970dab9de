"""A save outlives changes to the ledger, the history and the rules."""

import json
import sys

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.learners import registry
from lrl_agents.play import engine, results, resuming, standing
from lrl_agents.play.ledger import Ledger
from lrl_agents.storage.run_files import digest_of


def edit_seats(folder, **facts):
    """Make the save look like one from a version whose rule was another."""
    manifest = json.loads((folder / "run.json").read_text())
    for seat in manifest["agents"]:
        seat |= facts | {"settings": seat["settings"] | facts.get("settings", {})}
    manifest["checksum"] = digest_of(manifest | {"checksum": None})
    (folder / "run.json").write_text(json.dumps(manifest))


def test_opening_builds_no_learner_and_no_ledger(cli, tmp_path, monkeypatch):
    run = lrl.train("matrix_rps", ["lrl-oftrl:eta=theory", "cfr+"], 30, out=tmp_path / "run")
    monkeypatch.delattr(resuming, "make_learner")
    monkeypatch.delattr(engine, "Ledger")
    lrl.load_run(tmp_path / "run").save(tmp_path / "copy")
    loaded = lrl.load_run(tmp_path / "copy")
    np.testing.assert_equal(loaded.summary(), run.summary())
    np.testing.assert_equal(dict(loaded.history), dict(run.history))
    np.testing.assert_equal(loaded.joint_distribution, run.joint_distribution)
    assert loaded.average_policy().table() == run.average_policy().table()
    assert cli("show", tmp_path / "copy").status == 0


@pytest.mark.parametrize("save_has_them", [False, True])
def test_a_further_sum_and_column_do_not_stop_a_resume(save_has_them, tmp_path, monkeypatch):
    class Longer(Ledger):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.state.keep("further", np.zeros(3))

    def lengthen(patch):
        patch.setattr(engine, "Ledger", Longer)
        patch.setattr(standing.Standing, "further", np.ones(2), raising=False)
        patch.setattr(standing, "COLUMNS", (*results.COLUMNS, "further"))

    whole = lrl.train("kuhn_poker", rounds=100)
    expected = whole.history["regret"]
    with monkeypatch.context() as patch:
        if save_has_them:
            lengthen(patch)
        lrl.train("kuhn_poker", rounds=10, out=tmp_path)
    if not save_has_them:
        lengthen(monkeypatch)
    lrl.load_run(tmp_path).advance(90, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    np.testing.assert_equal(loaded.history["regret"], expected)
    known = ~np.isnan(loaded.history["further"][:, 0])
    assert np.array_equal(known, (loaded.history["rounds"] <= 10) == save_has_them)
    assert loaded.changes == []


def test_a_run_keeps_the_weights_that_its_averages_began_with(tmp_path):
    lrl.train("kuhn_poker", "cfr:average=3", 50, out=tmp_path)
    edit_seats(tmp_path, settings={"average": 1.0})  # So today's learner asks for other weights.
    resumed = lrl.load_run(tmp_path).advance(50)
    assert resumed.average_powers.tolist() == [3, 3]
    assert resumed.nash_conv == lrl.train("kuhn_poker", "cfr:average=3", 100).nash_conv


def test_another_revision_goes_on_from_the_saved_strategies_and_says_so(cli, tmp_path, caplog):
    before = lrl.train("kuhn_poker", "ogda", 40, out=tmp_path)
    revision = before.learners[0].revision
    edit_seats(tmp_path, revision=revision - 1)
    assert lrl.load_run(tmp_path).advance(0, out=tmp_path).changes == []

    game, run = before.game, lrl.load_run(tmp_path)
    learners = [lrl.make_learner("ogda", each) for each in game.strategy_sets]
    for learner, strategy in zip(learners, before.current_strategies(), strict=True):
        learner.restart_from(strategy)
    earned = 40 * before.mean_payoff
    for _ in range(20):
        strategies = [learner.next_strategy() for learner in learners]
        for player, utility in enumerate(game.utilities(strategies)):
            earned[player] += utility @ strategies[player]
            learners[player].observe_utility(utility)
    run.advance(20, out=tmp_path)
    assert 60 * run.mean_payoff == pytest.approx(earned)
    assert caplog.text.count("The rule of ogda changed after round 40") == 1

    assert "changed after round 40" in cli("resume", tmp_path, "--rounds", 80).out
    later = lrl.load_run(tmp_path)
    (change,) = later.summary()["changes"]
    assert (change["rounds"], change["players"], change["new_revision"]) == (40, [0, 1], revision)
    np.testing.assert_equal(later.regret, run.advance(20).regret)


@pytest.mark.parametrize("spec", ["lrl-oftrl", "lrl-oftrl:tolerance=0.001,eta=2"])
def test_another_revision_keeps_only_the_settings_that_were_chosen(spec, tmp_path):
    fresh = lrl.train("kuhn_poker", spec, 10, out=tmp_path)
    edit_seats(tmp_path, revision=0, settings={"tolerance": 0.001})
    assert lrl.load_run(tmp_path).advance(1).settings == fresh.settings


def test_a_name_in_a_save_is_never_imported_and_resumes_once_it_is_known(tmp_path, monkeypatch):
    whole = lrl.train("kuhn_poker", "cfr", 10, out=tmp_path / "run").advance(10)
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    edit_seats(tmp_path / "run", name="planted.rule")
    loaded = lrl.load_run(tmp_path / "run")
    with pytest.raises(lrl.InputError, match="register it first"):
        loaded.advance(10)
    assert "planted" not in sys.modules
    monkeypatch.setitem(registry.LEARNERS, "planted.rule", registry.LEARNERS["cfr"])
    np.testing.assert_equal(loaded.advance(10).regret, whole.regret)


def test_the_built_in_passes_leave_a_users_rule_the_revision_that_it_had_in_0_2():
    class Matching(lrl.Rule):
        def init(self, tree):
            return {"regret": tree.zeros(), "behavior": tree.uniform()}

        def update(self, tree, state, utility):
            regret = state["regret"] + tree.advantages(state["behavior"], utility)
            return {"regret": regret, "behavior": tree.normalize(tree.softmax(regret))}

    assert lrl.Run("kuhn_poker", Matching).learners[0].revision == "1-faab133190cc"


@pytest.mark.parametrize(("step", "is_changed"), [(1 / 3 + 1e-15, False), (1 / 3 + 1e-9, True)])
def test_rounding_is_no_change_of_a_users_rule(step, is_changed, tmp_path):
    def ascent(step):
        class Ascent(lrl.Rule):
            def init(self, tree):
                return {"strategy": tree.center()}

            def update(self, tree, state, utility):
                return {"strategy": tree.project(state["strategy"] + step * utility)}

        return Ascent

    lrl.register("ascent", ascent(1 / 3))
    lrl.train("braess", "ascent", 3, out=tmp_path)
    lrl.register("ascent", ascent(step))
    assert bool(lrl.load_run(tmp_path).advance(3).changes) == is_changed
