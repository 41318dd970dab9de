"""`trigger-oftrl`: its fixed point, its reduction, and the equilibria that it reaches."""

import cvxpy as cp
import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.rules.program import CompiledFunction
from lrl_agents.sets.trigger_fixed_point import FixedPoint
from support import GOOFSPIEL, SHERIFF, below, game, random_treeplex, rescaled

SPECS = {False: "trigger-oftrl", True: "trigger-oftrl:coarse=true"}
both_kinds = pytest.mark.parametrize("coarse", [False, True])


def each_trigger(tree, coarse):
    """Its source, a mask of what it takes from, and one of its subtree; in declared order."""
    for infoset in range(tree.num_infosets):
        actions = tree.sequences(infoset)
        pairs = [(tree.parent(infoset), actions)] if coarse else [(a, [a]) for a in actions]
        for source, dropped in pairs:
            yield source, below(tree, dropped), below(tree, actions)


def lost_and_gained(triggers, flows, x):
    tree, lost, gained = triggers.tree, 0 * x, 0 * x
    listed = each_trigger(tree, triggers.coarse)
    for pick, (source, dropped, _) in zip(triggers.picks, listed, strict=True):
        own = below(triggers.deviations, [pick]) & triggers.is_copy
        lost += flows[pick] * x * dropped
        gained[triggers.target[own]] += flows[own] * x[source]
    return lost, gained


@both_kinds
@pytest.mark.parametrize("spread", ["even", "tiny", "pure", "none"])
def test_every_sequence_gains_what_it_loses(coarse, spread):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        tree = random_treeplex(rng, infosets=9, widest=5)
        fixed_point = FixedPoint(tree, coarse)
        triggers, deviations = fixed_point.triggers, fixed_point.triggers.deviations
        draws = rng.random(deviations.dimension)
        flows = {
            "even": deviations.sequence_form(deviations.normalize(draws)),
            "tiny": deviations.sequence_form(deviations.normalize(1e-18**draws)),
            "pure": deviations.best_response(draws),  # Chains fall apart, and infosets are missed.
            "none": deviations.best_response(-1.0 * triggers.is_pick),
        }[spread]
        x = fixed_point(flows)
        lost, gained = lost_and_gained(triggers, flows, x)
        assert tree.violation(x) < 1e-15
        assert lost == pytest.approx(gained, rel=1e-12, abs=1e-98)
        if not seed:
            assert CompiledFunction(fixed_point, flows)(flows) == pytest.approx(x, rel=1e-12)


@both_kinds
@pytest.mark.parametrize("depth", [8, 9, 21])
def test_a_deep_tree_is_settled_to_its_last_level(coarse, depth):
    fixed_point = FixedPoint(lrl.Treeplex(2 * np.arange(depth), [2] * depth), coarse)
    flows = fixed_point.triggers.deviations.random_point(np.random.default_rng(depth))
    lost, gained = lost_and_gained(fixed_point.triggers, flows, fixed_point(flows))
    assert lost == pytest.approx(gained, rel=1e-12, abs=0)


@both_kinds
def test_a_fixed_step_is_one_barrier_learner_for_each_trigger(coarse):
    """Each trigger's program goes to cvxpy, and the fixed point to a dense linear solve."""
    tree, eta = lrl.Treeplex([0, 1, 1, 0], [2, 3, 1, 2]), 0.4
    learner = lrl.make_learner(f"trigger-oftrl:eta={eta},coarse={coarse}", tree)
    triggers, rows = list(each_trigger(tree, coarse)), tree.constraints().toarray()
    total = last = np.zeros((len(triggers), tree.dimension))

    def point(slope, subtree):
        """Entry 0 is λ."""
        y, inside = cp.Variable(tree.dimension), np.flatnonzero(subtree)
        own = [j for j in range(tree.num_infosets) if subtree[tree.sequences(j)[0]]]
        parents = [tree.parent(j) * subtree[tree.parent(j)] for j in own]
        flows = [cp.sum(y[tree.sequences(j)]) == y[p] for j, p in zip(own, parents, strict=True)]
        barrier = cp.log(y[0]) + cp.log(1 - y[0]) + cp.sum(cp.log(y[inside]))
        cp.Problem(cp.Maximize(eta * slope @ y + barrier), flows).solve()
        return y.value[0], y.value * subtree

    for utility in np.random.default_rng(0).normal(size=(4, tree.dimension)):
        change = np.zeros((tree.dimension, tree.dimension))
        for slope, (source, dropped, subtree) in zip(total + last, triggers, strict=True):
            weight, continuation = point(slope, subtree)
            change -= weight * np.diag(dropped)
            change[:, source] += continuation
        x = np.linalg.lstsq(np.vstack((rows, change)), np.eye(len(rows) + len(change))[0])[0]
        assert learner.next_strategy() == pytest.approx(x, abs=2e-4)
        learner.observe_utility(utility)
        last = np.array([x[source] * utility * subtree for source, _, subtree in triggers])
        last[:, 0] = [-(x * utility) @ dropped for _, dropped, _ in triggers]
        total = total + last


@both_kinds
@pytest.mark.parametrize("eta", ["auto", 0.5])
def test_it_plays_the_fixed_point_from_the_first_round(coarse, eta):
    rng = np.random.default_rng(3)
    tree = random_treeplex(rng)
    for start in (None, tree.random_point(rng)):
        learner = lrl.make_learner(f"trigger-oftrl:eta={eta},coarse={coarse}", tree)
        if start is not None:
            learner.start_at(start)
            assert learner.next_strategy() == pytest.approx(start)
        rule = learner.rule
        for utility in rng.normal(size=(20, tree.dimension)):
            flows = rule.inner.strategy(rule.deviations, learner.rule_state.inner)
            sides = lost_and_gained(rule.fixed_point.triggers, flows, learner.next_strategy())
            assert sides[0] == pytest.approx(sides[1], abs=1e-12)
            learner.observe_utility(utility)


@both_kinds
@pytest.mark.parametrize("name", [SHERIFF, GOOFSPIEL, "kuhn_poker"])
def test_until_stops_at_the_equilibrium_that_it_learns(name, coarse):
    run = lrl.train(game(name), SPECS[coarse], 20_000, until=1e-6)
    assert run.gap_name == ("efcce_gap" if coarse else "efce_gap")
    assert run.gap == run.history[run.gap_name][-1] <= 1e-6
    assert (run.efce_gap is None) == coarse
    assert run.efcce_gap < 1e-4


def test_omwu_reaches_only_the_coarse_equilibrium():
    runs = [lrl.train(game(GOOFSPIEL), a, 5000, track=["efce_gap"]) for a in ("omwu", SPECS[False])]
    assert runs[0].cce_gap < 1e-3
    assert runs[0].efce_gap > 1e-2
    assert runs[1].efce_gap < 1e-3


@both_kinds
@pytest.mark.parametrize("eta", ["auto", 0.2])
@pytest.mark.parametrize("is_spiteful", [False, True])
def test_trigger_regret_grows_slowly_against_an_adversary(coarse, eta, is_spiteful):
    tree, rounds = lrl.Treeplex([0, 1, 2], [3, 2, 2]), 2000
    learner = lrl.make_learner(f"trigger-oftrl:eta={eta},coarse={coarse}", tree)
    triggers, gains = learner.rule.fixed_point.triggers, 0
    turns = np.random.default_rng(0).uniform(-0.5, 0.5, (11, tree.dimension))
    for t in range(1, rounds + 1):
        x = learner.next_strategy()
        utility = -tree.best_response(x) if is_spiteful else turns[int(np.log2(t))]
        gains = gains + triggers.gains(x, utility)
        learner.observe_utility(utility)
    assert triggers.best_gain(gains) < 2 * np.sqrt(rounds)


def test_the_default_device_is_the_equilibrium_that_it_stopped_at():
    run = lrl.train("random_normal_form(actions=10,seed=3)", "trigger-oftrl", until=1e-6)
    device = run.correlation_device()
    assert run.regret.max() < 0  # So by itself cce_gap would take equal weights.
    assert (device.efce_gap, device.cce_gap, device.ce_gap, device.welfare) == pytest.approx(
        (run.efce_gap, run.cce_gap, run.ce_gap, run.welfare), abs=1e-12
    )
    assert (run.history["cce_gap_power"] == run.history["efce_gap_power"]).all()


def test_a_batch_has_the_gap_that_it_learns():
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 4, 4))
    batch = lrl.train_batch(payoffs, "trigger-oftrl", 30)
    runs = [lrl.train(lrl.normal_form_game(each), "trigger-oftrl", 30) for each in payoffs]
    for name in ("efce_gap", "cce_gap"):
        assert getattr(batch, name) == pytest.approx([getattr(run, name) for run in runs])


@pytest.mark.parametrize("factor", [2.0**-300, 2.0**300])
def test_the_default_needs_no_unit(factor):
    kuhn = game("kuhn_poker")
    plain, scaled = (
        lrl.train(each, "trigger-oftrl", 60) for each in (kuhn, rescaled(kuhn, factor))
    )
    assert scaled.efce_gap / factor == pytest.approx(plain.efce_gap)


def test_a_player_who_never_moves_or_never_chooses():
    for tree in (lrl.Treeplex([], []), lrl.Treeplex([0, 1], [1, 1])):
        for spec in SPECS.values():
            payoffs = np.arange(3.0 * tree.dimension).reshape(-1, 3)
            idle = lrl.sequence_form_game([tree, lrl.Treeplex.simplex(2)], payoffs)
            assert lrl.train(idle, lrl.on_numpy(spec), 100).gap < 1e-3


def test_the_gap_is_the_strictest_that_every_seat_learns(tmp_path):
    sheriff = game(SHERIFF)
    assert lrl.Run(sheriff, list(SPECS.values())).gap_name == "efcce_gap"
    mixed = lrl.train(sheriff, ["trigger-oftrl", "cfr"], 3)
    assert mixed.gap_name == "cce_gap"
    assert mixed.efce_gap > 0
    assert lrl.train(sheriff, "trigger-oftrl", 3, alternate=True).efce_gap is None
    run = lrl.train(sheriff, "trigger-oftrl:coarse=true", 9, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    assert (loaded.gap_name, loaded.gap) == ("efcce_gap", run.efcce_gap)
    assert loaded.advance(60).gap == run.advance(60).gap


def test_a_solver_keeps_the_joint_play_unless_told_to_alternate():
    solver = lrl.Solver(game("kuhn_poker"), "trigger-oftrl")
    solver.evaluate_and_update_policy()
    assert solver.run.efce_gap > 0
    assert lrl.Solver(game("kuhn_poker"), "trigger-oftrl", alternate=True).run.alternate


def test_a_comparison_judges_every_agent_by_the_gap_that_one_learns():
    kuhn = game("kuhn_poker")
    rows = {row["agent"]: row for row in lrl.compare(kuhn, ["trigger-oftrl", "cfr"], 30).rows()}
    assert rows["cfr"]["score"] == lrl.train(kuhn, "cfr", 30, track=["efce_gap"]).efce_gap
    assert rows["cfr (alternating)"]["measure"] == "nash_conv"


def test_the_command_prints_and_plots_the_gap(cli, tmp_path):
    options = "--agent", "trigger-oftrl", "--until", 1e-4, "--out", tmp_path
    out = cli("train", "kuhn_poker", *options).out
    assert (tmp_path / "efce_gap.png").exists()
    assert all(words in out for words in ("EFCE gap", "Trigger regret", "Exploitability"))


@pytest.mark.parametrize(
    ("spec", "tree", "message"),
    [
        (
            "trigger-oftrl",
            lambda: lrl.Treeplex(2 * np.arange(4000), [2] * 4000),
            "10,000,000 sequences",
        ),
        ("trigger-oftrl", lambda: lrl.Treeplex.simplex(2000), "one has 2,000 actions"),
        (
            "trigger-oftrl",
            lambda: game("cournot").strategy_sets[0],
            "needs a simplex or a treeplex",
        ),
        ("trigger-oftrl:coarse=2", lambda: lrl.Treeplex.simplex(2), "coarse"),
        ("trigger-oftrl:eta=theory", lambda: lrl.Treeplex.simplex(2), "eta"),
    ],
)
def test_refusals(spec, tree, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.make_learner(spec, tree())
