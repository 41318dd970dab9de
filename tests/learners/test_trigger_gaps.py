"""The gaps to an EFCE and an EFCCE, against their definitions."""

import itertools

import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents.measures.trackers import TRACKABLE
from lrl_agents.sets.triggers import Triggers
from support import below, game, pure_strategies, random_treeplex

GAPS = ["efce_gap", "efcce_gap"]
SMALL_SHERIFF = "sheriff(max_bribe=1,max_items=1,num_rounds=2)"


def trigger_gap(game, weights, profiles, coarse):
    device = lrl.CorrelationDevice(game, weights, profiles)
    return device.efcce_gap if coarse else device.efce_gap


def deviation_matrices(tree, coarse):
    """Every trigger with every pure continuation."""
    vertices = pure_strategies(tree)
    for infoset in range(tree.num_infosets):
        actions, parent = tree.sequences(infoset), tree.parent(infoset)
        continuations = np.unique(vertices[vertices[:, parent] > 0] * below(tree, actions), axis=0)
        triggers = [(parent, actions)] if coarse else [(a, [a]) for a in actions]
        for (source, dropped), continuation in itertools.product(triggers, continuations):
            matrix = np.diag(1.0 - below(tree, dropped))
            matrix[:, source] += continuation
            yield matrix


def best_gain(tree, coarse, weights, strategies, utilities):
    moments = np.einsum("t,ts,tr->sr", weights, utilities, strategies)
    return (
        max(np.sum(each * moments) for each in deviation_matrices(tree, coarse)) - moments.trace()
    )


def recorded(name, agent, rounds):
    run, profiles = lrl.Run(game(name), agent, track=GAPS), []
    for _ in range(rounds):
        profiles.append(np.concatenate(run.points("current")))
        run.advance(1)
    return run, np.array(profiles)


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_deviation_is_that_of_brute_force(seed, coarse):
    rng = np.random.default_rng(seed)
    tree = random_treeplex(rng, infosets=7, widest=3)
    weights = rng.random((5, tree.dimension)) * (rng.random((5, tree.dimension)) < 0.7)
    strategies = [tree.sequence_form(tree.normalize(each)) for each in weights]
    utilities = rng.normal(size=weights.shape)
    triggers = Triggers(tree, coarse)
    gains = sum(map(triggers.gains, strategies, utilities))
    expected = best_gain(tree, coarse, np.ones(5), strategies, utilities)
    assert triggers.best_gain(gains) == pytest.approx(max(0, expected), abs=1e-12)


@pytest.mark.parametrize("name", ["kuhn_poker", SMALL_SHERIFF])
@pytest.mark.parametrize("agent", ["cfr", "lrl-oftrl", "omwu:eta=0.5"])
def test_a_run_reports_the_better_weighting(name, agent):
    run, profiles = recorded(name, agent, 40)
    compiled = run.game
    utilities = np.array([compiled.meter.utilities(each) for each in profiles])
    plays = [np.split(each, compiled.offsets[1:-1], axis=1) for each in (profiles, utilities)]
    for gap, coarse in zip(GAPS, (False, True), strict=True):
        found = {}
        for power in (0,) if "eta" in agent else (0, 10):
            weights = np.arange(1.0, 41) ** power / np.sum(np.arange(1.0, 41) ** power)
            players = zip(compiled.treeplexes, *plays, strict=True)
            gains = [best_gain(tree, coarse, weights, x, u) for tree, x, u in players]
            found[power] = max(0, *gains)
            assert trigger_gap(compiled, weights, profiles, coarse) == pytest.approx(found[power])
            if not (coarse or power):
                assert run.trigger_regret == pytest.approx(40 * np.array(gains))
        assert getattr(run, gap) == pytest.approx(min(found.values()), abs=1e-12)
        assert getattr(run, f"{gap}_power") == min(found, key=found.get)
        assert run.history[gap][-1] == run.summary()[gap] == getattr(run, gap)


def test_the_gaps_are_those_of_a_mediator_in_openspiels_own_tree():
    """A plan is drawn for each player, and one of them disobeys. No sequence form is used."""
    spiel, rng = pyspiel.load_game("kuhn_poker"), np.random.default_rng(0)
    compiled = game("kuhn_poker")
    names = [list(labels.infosets) for labels in compiled.labels]
    plans = [{key: rng.integers(2) for key in names[0] + names[1]} for _ in range(6)]
    weights = rng.dirichlet(np.ones(6))

    def value(state, plan, player, trigger, own, left=False):
        if state.is_terminal():
            return state.returns()[player]
        if state.is_chance_node():
            outcomes = state.chance_outcomes()
            return sum(p * value(state.child(a), plan, player, trigger, own) for a, p in outcomes)
        key = state.information_state_string()
        left = left or trigger in ((key, plan[key]), (key, None))
        action = own[key] if left and state.current_player() == player else plan[key]
        return value(state.child(action), plan, player, trigger, own, left)

    def mean(*deviation):
        return weights @ [value(spiel.new_initial_state(), plan, *deviation) for plan in plans]

    def profile(plan):
        for tree, keys in zip(compiled.treeplexes, names, strict=True):
            chosen = [tree.sequences(j)[plan[key]] for j, key in enumerate(keys)]
            yield tree.sequence_form(np.isin(np.arange(tree.dimension), chosen))

    profiles = [np.concatenate(list(profile(plan))) for plan in plans]
    for coarse, advice in ((False, (0, 1)), (True, (None,))):
        gains = []
        for player, keys in enumerate(names):
            obedient = mean(player, None, None)
            for key, advised in itertools.product(keys, advice):
                later = [each for each in keys if each.startswith(key)]
                for actions in itertools.product((0, 1), repeat=len(later)):
                    own = dict(zip(later, actions, strict=True))
                    gains.append(mean(player, (key, advised), own) - obedient)
        assert trigger_gap(compiled, weights, profiles, coarse) == pytest.approx(max(gains))
        assert max(gains) > 0.01


def test_with_one_infoset_they_are_internal_and_external_regret():
    payoffs = np.random.default_rng(1).normal(size=(2, 4, 3))
    run = lrl.train(lrl.normal_form_game(payoffs), "omwu:eta=0.3", 50, track=GAPS)
    joint = run.joint_distribution
    swaps = [joint @ payoffs[0].T, joint.T @ payoffs[1]]
    internal = max((each - np.diag(each)[:, None]).max() for each in swaps)
    assert run.efce_gap == pytest.approx(internal)
    assert run.efcce_gap == pytest.approx(run.cce_gap)


@pytest.mark.parametrize("name", TRACKABLE)
def test_a_batch_tracks_all_that_a_run_does(name):
    payoffs = np.random.default_rng(2).normal(size=(2, 2, 3, 3))
    run = lrl.train(lrl.normal_form_game(payoffs[1]), "cfr", 9, track=[name])
    batch = lrl.train_batch(payoffs, "cfr", 9, track=[name])
    assert np.array_equal(getattr(batch, name)[1], getattr(run, name))


def test_the_sums_are_saved_and_resumed(tmp_path):
    whole = lrl.train(game(SMALL_SHERIFF), "cfr+", 60, track=GAPS)
    half = lrl.train(game(SMALL_SHERIFF), "cfr+", 25, track=GAPS, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    assert (loaded.efce_gap, loaded.efcce_gap) == (half.efce_gap, half.efcce_gap)
    loaded.advance(35)
    for gap in GAPS:
        assert np.array_equal(loaded.history[gap], whole.history[gap])


def test_they_are_kept_only_when_asked_and_where_they_have_a_meaning():
    assert lrl.train(game("kuhn_poker"), "cfr", 3).efce_gap is None
    assert lrl.Run(game("kuhn_poker"), track=GAPS).efce_gap is None
    with pytest.raises(lrl.InputError, match="no joint play"):
        lrl.Run(game("kuhn_poker"), track=GAPS, alternate=True)
    with pytest.raises(lrl.InputError, match="finitely many actions"):
        lrl.Run("cournot", track=GAPS)
    with pytest.raises(lrl.InputError, match="may have 10,000,000 sequences in all"):
        Triggers(lrl.Treeplex.simplex(100_000), coarse=False)
