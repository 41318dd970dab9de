"""`cce_gap` and `ce_gap` under the better of equal and late weights, against plain NumPy."""

import numpy as np
import pytest

import lrl_agents as lrl
from support import game


def gaps_by_hand(payoffs, played, power):
    """The CCE gap, the CE gap and the joint distribution of weighted rounds."""
    weights = np.arange(1.0, len(played) + 1) ** power
    rows, columns = (np.array(each) for each in zip(*played, strict=True))
    joint = np.einsum("t,ta,tb->ab", weights, rows, columns) / weights.sum()
    swaps = [
        mass @ table.T - (mass * table).sum(axis=1, keepdims=True)
        for mass, table in [(joint, payoffs[0]), (joint.T, payoffs[1].T)]
    ]
    coarse = max(0, *(each.sum(axis=0).max() for each in swaps))
    return coarse, max(each.max(axis=1).sum() for each in swaps), joint


@pytest.mark.parametrize("agent", ["lrl-oftrl", "cfr", "pcfr+", "bm-mwu"])
def test_the_gaps_are_the_smaller_of_two_weightings(agent):
    powers = set()
    for seed in range(6):
        payoffs = np.random.default_rng(seed).normal(size=(2, 4, 5))
        payoffs[1] -= 3 * payoffs[0] * (seed % 2)
        run, played = lrl.Run(lrl.normal_form_game(payoffs), agent), []
        for _ in range(70):
            played.append(run.current_strategies())
            run.advance(1)
            by_power = {power: gaps_by_hand(payoffs, played, power) for power in (0, 10)}
            for kind, name in enumerate(["cce_gap", "ce_gap"]):
                gap, power = getattr(run, name), getattr(run, f"{name}_power")
                assert gap == pytest.approx(by_power[power][kind], abs=1e-13)
                assert gap <= by_power[10 - power][kind] + 1e-13
                powers.add(power)
            assert run.joint_distribution == pytest.approx(by_power[run.ce_gap_power][2])
    assert powers == {0, 10}


@pytest.mark.parametrize(
    "agents",
    [
        "pcfr+:average=0",
        "lrl-oftrl:eta=0.5",
        "lrl-oftrl:eta=theory",
        "omwu:eta=1",
        ["pcfr+", "pcfr+", "lrl-oftrl:average=0"],
    ],
)
def test_a_published_step_or_a_plain_average_keeps_equal_weights(agents):
    run = lrl.train(game("kuhn_poker(players=3)"), agents, 500)
    assert run.cce_gap_power == 0
    assert run.cce_gap == max(0, run.regret.max()) / 500


def test_until_stops_on_late_weights_and_regret_stays_unweighted():
    run = lrl.train(game("kuhn_poker(players=3)"), "pcfr+", 10_000, until=1e-9)
    plain = lrl.train(game("kuhn_poker(players=3)"), "pcfr+:average=0", run.rounds)
    assert run.rounds < 10_000
    assert run.cce_gap <= 1e-9 < 1e-4 < plain.cce_gap
    assert run.summary()["cce_gap_power"] == run.history["cce_gap_power"][-1] == 10
    assert np.array_equal(run.regret, plain.regret)


def test_late_weights_overflow_no_sooner_than_equal_ones():
    payoffs = np.random.default_rng(1).normal(size=(2, 3, 3))
    small, large = (
        lrl.train(lrl.normal_form_game(k * payoffs), "cfr", 5000) for k in (1, 2.0**990)
    )
    assert large.cce_gap_power == 10
    assert large.cce_gap == small.cce_gap * 2.0**990


def test_alternation_has_no_weights():
    run = lrl.train(game("kuhn_poker"), "cfr+", 10, alternate=True)
    assert run.cce_gap_power is run.ce_gap_power is None
