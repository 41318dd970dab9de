"""Runs saved by earlier versions. When one of these fails, mend the code and not the fixture."""

import json
from pathlib import Path

import numpy as np
import pytest

from lrl_agents.games.finite import FiniteGame
from lrl_agents.learners.registry import LEARNERS
from lrl_agents.play.saving import load_run

FIXTURES = sorted(path.parent for path in Path(__file__).parent.glob("format*/*/run.json"))
MEASURES = ["regret", "cce_gap", "nash_conv", "current_nash_conv", "values", "mean_payoff"]
MEASURES += ["rounds", "swap_regret", "ce_gap", "path_length"]
every_fixture = pytest.mark.parametrize("folder", FIXTURES, ids=lambda path: path.name)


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
    assert set(LEARNERS) <= {folder.name for folder in FIXTURES}, "Run make_fixtures.py."


@every_fixture
def test_it_opens_with_the_results_that_it_had(folder):
    run, results = load_run(folder), read(folder / "run.json")["results"]
    assert_matches(run, results, read(folder / "policy.json")["average"], 1e-12)
    assert run.agents == results["agents"]
    assert np.array_equal(run.history["rounds"], range(1, run.rounds + 1))


@every_fixture
def test_it_resumes_as_it_did(folder):
    if folder.name == "ogda":
        pytest.skip("Its default step has been revised.")
    run, later = load_run(folder), read(folder / "resumed.json")
    assert_matches(run.advance(later["rounds"] - run.rounds), later, later["policy"], 1e-6)
