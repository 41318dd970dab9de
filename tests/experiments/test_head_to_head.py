import numpy as np
import pytest

import lrl_agents as lrl
from support import SHERIFF, game


@pytest.mark.parametrize("experiment", [lrl.compare, lrl.match])
def test_a_bad_agent_is_found_before_any_work(experiment):
    with pytest.raises(lrl.InputError, match="general-sum"):
        experiment(
            game(SHERIFF), ["cfr", "nash"], on_progress=lambda run: pytest.fail("It played.")
        )


def test_match_covers_every_seating_of_three_players(tmp_path):
    compiled = game("kuhn_poker(players=3)")
    result = lrl.match(compiled, ["cfr+", "uniform"], 40)
    assert len(result.learning) == len(result.frozen) == 8
    seating = ("uniform", "cfr+", "uniform")
    direct = lrl.train(compiled, list(seating), 40)
    assert np.array_equal(result.learning[seating].payoffs, direct.mean_payoff)
    policies = [lrl.train(compiled, agent, 40).average_policy() for agent in seating]
    expected = lrl.evaluate(compiled, policies)
    assert result.frozen[seating].payoffs == pytest.approx(expected.values)
    assert result.frozen[seating].regret == pytest.approx(expected.gains)
    result.save(tmp_path)
    assert len((tmp_path / "match.csv").read_text().splitlines()) == 17


def test_a_frozen_policy_meets_a_true_best_response():
    frozen = lrl.match(game("kuhn_poker"), ["uniform", "best-response"], 5).frozen
    assert frozen["best-response", "uniform"].payoffs[0] == pytest.approx(0.5)


def test_too_many_seatings_are_refused():
    with pytest.raises(lrl.InputError, match="seatings"):
        lrl.match(lrl.normal_form_game(np.zeros((13, *[1] * 13))), ["cfr", "omwu"])
