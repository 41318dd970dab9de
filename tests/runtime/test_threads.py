"""Threads share one player's passes, and change no bit of any result."""

import time

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents.games.gains import GainMeter
from lrl_agents.play.ledger import Ledger
from support import game


def learning(large, team):
    learner = lrl.make_learner("dcfr", large.treeplexes[0])
    learner.team = team
    return learner.attach(learner.strategy, np.ones(len(learner.strategy)))


def recording(large, team):
    ledger = Ledger(large, [lrl.make_learner("dcfr", each) for each in large.treeplexes], 0, team)
    return ledger.bind(large.new_profile(), large.new_profile(), range(1))


def responding(large, team):
    meter, utilities = GainMeter(large, team), large.new_profile()
    meter.best_values(utilities)
    return lambda: meter.best_values(utilities)


@pytest.mark.parametrize("bound", [learning, recording, responding])
def test_helpers_take_part_in_one_players_work(bound):
    team = ThreadTeam(3)  # Two players do not go round.
    work, deadline = bound(game("liars_dice"), team), time.monotonic() + 60
    work()
    assert not team.helped
    with team.at_work():
        while not team.helped and time.monotonic() < deadline:
            work()
    assert team.helped


@pytest.mark.parametrize("alternate", [False, True])
def test_one_two_and_three_threads_give_the_same_bits(alternate):
    large, agents = game("liars_dice"), ["lrl-oftrl", "pcfr+"]
    one, *others = (lrl.train(large, agents, 60, alternate=alternate, threads=n) for n in (1, 2, 3))
    expected = one.state.snapshot()
    for run in others:
        for name, array in run.state.snapshot().items():
            assert np.array_equal(array, expected[name]), name
        for name in ("regret", "nash_conv", "current_nash_conv"):
            assert np.array_equal(run.history[name], one.history[name])


def test_the_ledgers_pieces_add_up_to_the_whole():
    large = game("liars_dice")
    run, utility, earned, played = lrl.Run(large, "cfr"), 0, 0, 0
    for _ in range(3):
        x = np.array(run.current_strategies())
        u = np.array(large.utilities(x))
        utility, earned, played = utility + u, earned + (u * x).sum(axis=1), played + x
        run.advance(1)
    best = [tree.best_value(own) for tree, own in zip(large.treeplexes, utility, strict=True)]
    assert run.regret == pytest.approx(best - earned, abs=1e-12)
    assert np.allclose(run.average_strategies(), played / 3, rtol=0, atol=1e-15)
