"""Runs saved by earlier versions. When one of these fails, mend the code and not the fixture."""

import json
from pathlib import Path

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.games.finite import FiniteGame
from lrl_agents.learners.registry import LEARNERS
from lrl_agents.play.saving import load_run
from lrl_agents.storage.run_files import FORMAT

FIXTURES = sorted(path.parent for path in Path(__file__).parent.glob("format?/*/run.json"))
MEASURES = ["regret", "cce_gap", "nash_conv", "current_nash_conv", "values", "mean_payoff"]
MEASURES += ["rounds", "swap_regret", "ce_gap", "path_length"]
every_fixture = pytest.mark.parametrize(
    "folder", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}"
)


def read(path):
    return json.loads(path.read_text())


def assert_matches(run, results, policy, tolerance):
    for key in MEASURES:
        assert getattr(run, key) == pytest.approx(results[key], abs=tolerance), key
    if not isinstance(run.game, FiniteGame):
        strategies = np.concatenate(run.average_strategies())
        assert strategies == pytest.approx(np.concatenate(policy), abs=tolerance)
        return
    for row, expected in zip(run.average_policy().table(), policy, strict=True):
        assert (row["infoset"], row["actions"]) == (expected["infoset"], expected["actions"])
        assert row["probabilities"] == pytest.approx(expected["probabilities"], abs=tolerance)


def test_every_learner_has_a_fixture():
    present = {folder.name for folder in FIXTURES if folder.parent.name == f"format{FORMAT}"}
    assert set(LEARNERS) <= present, "Run make_fixtures.py."


@every_fixture
def test_it_opens_with_the_results_that_it_had(folder):
    run, results = load_run(folder), read(folder / "run.json")["results"]
    assert_matches(run, results, read(folder / "policy.json")["average"], 1e-12)
    assert run.agents == results["agents"]
    assert np.array_equal(run.history["rounds"], range(1, run.rounds + 1))
    assert run.history["regret"][-1].tolist() == results["regret"]
    assert run.settings == [seat["settings"] for seat in read(folder / "run.json")["agents"]]
    if "joint_distribution" in run.tracked:
        marginal = run.joint_distribution.sum(axis=1)
        assert marginal.sum() == pytest.approx(1)
        if not (run.average_powers.any() or run.ce_gap_power):
            assert marginal == pytest.approx(run.average_strategies()[0])
    saved_agent = lrl.train(run.game, f"saved:path={folder}", 1)
    assert saved_agent.nash_conv == pytest.approx(run.nash_conv)


@every_fixture
def test_it_resumes_as_it_did_unless_a_default_rule_has_changed(folder):
    run, later = load_run(folder), read(folder / "resumed.json")
    run.advance(later["rounds"] - run.rounds)
    if not run.changes:
        assert_matches(run, later, later["policy"], 1e-6)
        return
    # A step that the library chooses may improve. A published algorithm's play never changes.
    seats = read(folder / "run.json")["agents"]
    for change in run.changes:
        assert all(seats[player]["settings"]["eta"] == "auto" for player in change["players"])
    assert run.rounds == later["rounds"]
    assert np.isfinite(run.regret).all()


@pytest.mark.parametrize("name", ["late-average", "no-rounds", "python-learner"])
def test_rarer_runs_of_version_0_1_open_and_can_be_saved_again(name, tmp_path):
    folder = Path(__file__).with_name("format1-rare") / name
    load_run(folder).save(tmp_path)
    run, results = load_run(tmp_path), read(folder / "run.json")["results"]
    assert_matches(run, results, read(folder / "policy.json")["average"], 1e-12)
    measured = lrl.evaluate(run.game, run.average_policy())
    assert measured.nash_conv == pytest.approx(results["nash_conv"], abs=1e-12)
    if name == "python-learner":
        with pytest.raises(lrl.InputError, match="Python code"):
            run.advance(1)
    else:
        assert run.advance(1).history["rounds"][-1] == results["rounds"] + 1
        assert run.changes == [] or results["rounds"]
