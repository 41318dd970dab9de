import copy
import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from scipy.sparse.linalg import LinearOperator

import lrl_agents as lrl
from lrl_agents.measures.correlated import device as device_module
from lrl_agents.measures.correlated import folding, kept_play, reweighting
from lrl_agents.measures.correlated.plans import list_plans
from support import FictitiousPlay

SHERIFF = "sheriff(max_bribe=2,max_items=3,num_rounds=1)"
LARGER_SHERIFF = "sheriff(max_bribe=2,max_items=3,num_rounds=2)"
JOINT = ["joint_distribution"]
TABLES = np.random.default_rng(5).normal(size=(2, 4, 3))


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(kept_play, "_WINDOWS", (20,))


def assert_stands_for(device, run, concept="cce"):
    name = f"{concept}_gap"
    assert getattr(device, name) == pytest.approx(getattr(run, name), abs=1e-10)
    if getattr(run, f"{name}_power") == run.cce_gap_power:
        assert device.cce_gap == pytest.approx(run.cce_gap, abs=1e-10)
        assert device.welfare == pytest.approx(run.welfare, rel=1e-12, abs=1e-10)
    if not getattr(run, f"{name}_power"):
        assert device.values == pytest.approx(run.mean_payoff, rel=1e-12, abs=1e-10)
    for profile in device.profiles:
        for tree, x in zip(run.game.treeplexes, run.game.split(profile), strict=True):
            assert tree.violation(x) < 1e-12


def assert_same(first, second):
    assert np.array_equal(first.weights, second.weights)
    assert np.array_equal(first.profiles, second.profiles)


@pytest.mark.parametrize("agent", ["lrl-oftrl", "cfr", FictitiousPlay])
@pytest.mark.parametrize(
    "game", [SHERIFF, LARGER_SHERIFF, "kuhn_poker(players=3)", "matrix_shapleys_game"]
)
def test_openspiel_finds_the_gap_and_the_values_that_the_run_reports(game, agent, short_windows):
    run = lrl.train(game, agent, 67, track=JOINT)
    assert_stands_for(device := run.correlation_device(), run)
    theirs = pyspiel.cce_dist(pyspiel.load_game_as_turn_based(game), device.to_pyspiel())
    assert max(theirs.deviation_incentives) == pytest.approx(run.cce_gap, abs=1e-10)
    assert theirs.on_policy_values == pytest.approx(device.values, abs=1e-10)
    assert theirs.dist_value == pytest.approx(lrl.evaluate(game, device).nash_conv, abs=1e-10)


def test_openspiel_agrees_in_a_simultaneous_game_of_several_moves():
    name = "goofspiel(num_cards=3,imp_info=True,returns_type=total_points)"
    run = lrl.train(name, "cfr+", 30, track=JOINT)
    device = run.correlation_device().to_pyspiel()
    theirs = pyspiel.cce_dist(pyspiel.load_game_as_turn_based(name), device)
    assert max(theirs.deviation_incentives) == pytest.approx(run.cce_gap, abs=1e-10)


def with_offsets():
    trees = lrl.load_game("kuhn_poker").treeplexes
    matrices = np.random.default_rng(1).normal(size=(2, 13, 13))
    matrices[:, 0, 0] += 1e3
    return lrl.sequence_form_game(trees, matrices)


@pytest.mark.parametrize(
    "game",
    [
        "leduc_poker",
        "kuhn(ranks=40)",
        str(next(Path(__file__).parents[1].glob("gambit/games/**/smuggler.efg"))),
        "kuhn(players=3)",
        "random_polymatrix(players=30)",
        "random_normal_form(players=3,actions=4)",
        lambda: lrl.holdem("KsQd7h7c3s", 1, 2, range0="AA,22,AK", range1="JJ,KQ"),
        lambda: lrl.normal_form_game([TABLES[0] + 1e9 * np.arange(3), TABLES[1]]),
        lambda: lrl.normal_form_game(TABLES[:, :1]),
        with_offsets,
        lambda: lrl.load_run(Path(__file__).parents[1] / "games/old_saves/offset-tree").game,
        lambda: lrl.Polymatrix(
            {(i, (i + 1) % 20): TABLES[:, 1:] + [[[0, 1e9, 2e9]], [[0, 0, 0]]] for i in range(20)}
        ),
    ],
)
@pytest.mark.parametrize("agent", ["lrl-oftrl", "cfr+"])
def test_any_finite_game_has_one_at_every_round(game, agent, short_windows):
    run = lrl.Run(game() if callable(game) else game, agent, track=JOINT)
    for rounds in (1, 19, 1, 90):
        assert_stands_for(run.advance(rounds).correlation_device(), run)


@pytest.mark.parametrize("game", [SHERIFF, LARGER_SHERIFF, "kuhn_poker(players=3)"])
@pytest.mark.parametrize("concept", ["efce", "efcce"])
def test_it_keeps_the_finer_gaps_that_the_run_tracks(game, concept, short_windows):
    run = lrl.train(game, "omwu", 150, track=[*JOINT, f"{concept}_gap"])
    assert getattr(run, f"{concept}_gap") > 1e-6
    assert_stands_for(run.correlation_device(concept), run, concept)
    assert_stands_for(run.correlation_device(), run)


@pytest.mark.parametrize("cells", [64, 2**40])
def test_each_concept_has_the_weights_of_its_own_gap_live_and_saved(cells, monkeypatch, tmp_path):
    monkeypatch.setattr("lrl_agents.measures.trackers.JointPlay.cells", lambda *_: cells)
    run = lrl.Run("random_normal_form(actions=8)", "pcfr+", track=JOINT)
    while run.cce_gap_power == run.ce_gap_power:
        assert run.advance(1).rounds < 400
    run.save(tmp_path)
    for concept in ("cce", "ce"):
        assert_stands_for(device := run.correlation_device(concept), run, concept)
        assert_same(lrl.load_run(tmp_path).correlation_device(concept), device)


def test_a_large_table_is_held_by_rows(monkeypatch):
    run = lrl.train(lrl.normal_form_game(TABLES), "cfr", 30)
    monkeypatch.setattr(device_module, "_MOST_NUMBERS_IF_PURE", 0)
    assert_stands_for(device := run.correlation_device("ce"), run, "ce")
    assert len(device) == 3


@pytest.mark.parametrize(("game", "most"), [("kuhn_poker(players=3)", 106), ("leduc_poker", 24)])
def test_what_is_kept_does_not_grow_with_the_rounds(game, most):
    run = lrl.Run(game, "cfr+", track=JOINT)
    for _ in range(3):
        kept = run.advance(5000).state.snapshot()
        rows = sum(len(each) for name, each in kept.items() if ".rows." in name or "buffer" in name)
        assert rows <= 4 * most
    assert_stands_for(device := run.correlation_device(), run)
    assert len(device) <= most


@pytest.mark.parametrize("agent", ["lrl-oftrl", "cfr+", "omwu"])
def test_play_that_does_not_fit_still_gives_the_runs_gap_and_payoffs(agent, monkeypatch, tmp_path):
    monkeypatch.setattr(kept_play, "_WINDOWS", (50,))
    monkeypatch.setattr(folding, "_BYTES_OF_MIXTURE", 0)
    monkeypatch.setattr(folding, "LEAST_ROOM", 100)
    run = lrl.train("leduc(players=3,ranks=2)", agent, 300, track=JOINT, out=tmp_path)
    assert not run.state.snapshot()[f"joint_distribution.kept.cce.{run.cce_gap_power}.exact"]
    assert_stands_for(device := lrl.load_run(tmp_path).correlation_device(), run)
    assert len(device) <= 100


def test_random_combinations_are_never_trusted_unchecked(monkeypatch):
    game, rng = lrl.load_game("kuhn_poker(players=3)"), np.random.default_rng(0)
    make = folding.RowMaker(game)
    profiles = [
        np.concatenate([t.sequence_form(t.normalize(rng.random(33))) for t in game.treeplexes])
        for _ in range(300)
    ]
    mixture = folding.Mixture(rng.random(300), np.array([*map(make, profiles)]))
    terms = reweighting.terms_for(game, "cce")
    assert reweighting.reweighted(game, terms, mixture)
    monkeypatch.setattr(reweighting, "MOST_SUMS", 30)
    monkeypatch.setattr(reweighting, "_fills_every_column", lambda *_: False)
    assert not reweighting.reweighted(game, terms, mixture)


def test_the_coarse_device_stays_exact_when_a_finer_one_does_not_fit(
    monkeypatch, short_windows, tmp_path
):
    monkeypatch.setattr(folding, "_BYTES_OF_MIXTURE", 0)
    run = lrl.train("leduc_poker", "cfr+", 110, track=[*JOINT, "efce_gap"], out=tmp_path)
    for each in (run, lrl.load_run(tmp_path), lrl.load_run(tmp_path).advance(35)):
        assert_stands_for(each.correlation_device(), each)
        with pytest.raises(lrl.InputError, match="too varied"):
            each.correlation_device("efce")
        missed = each.correlation_device("efce", approximate=True).efce_gap - each.efce_gap
        assert 1e-9 < abs(missed) < 0.05


def test_trigger_oftrl_gives_the_equilibrium_that_it_learned(short_windows):
    run = lrl.train(SHERIFF, "trigger-oftrl", 200, track=JOINT)
    for concept in ("efce", "efcce"):
        assert_stands_for(run.correlation_device(concept), run, concept)


@pytest.mark.parametrize("game", ["kuhn_poker(players=3)", LARGER_SHERIFF])
def test_it_survives_pausing_saving_and_copying_bit_for_bit(game, short_windows, tmp_path):
    whole = lrl.train(game, rounds=130, track=JOINT).correlation_device()
    run = lrl.train(game, rounds=47, track=JOINT, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    assert_same(loaded.correlation_device(), run.correlation_device())
    assert loaded._engine is None
    for each in (loaded, copy.deepcopy(run), pickle.loads(pickle.dumps(run)), run):
        assert_same(each.advance(13).advance(70).correlation_device(), whole)
    assert_same(pickle.loads(pickle.dumps(whole)), whole)


def test_a_run_of_a_python_learner_opens_with_its_device(tmp_path):
    run = lrl.train(SHERIFF, FictitiousPlay, 50, track=JOINT, out=tmp_path)
    assert_stands_for(lrl.load_run(tmp_path).correlation_device(), run)


def test_a_round_that_fails_is_not_in_it(short_windows):
    class Failing(FictitiousPlay):
        rounds = 0

        def observe_utility(self, utility):
            self.rounds += 1
            if self.rounds == 40:
                raise RuntimeError
            super().observe_utility(utility)

    with pytest.raises(RuntimeError) as failure:
        lrl.train(SHERIFF, Failing, 100, track=JOINT)
    assert_stands_for(failure.value.run.correlation_device(), failure.value.run)


def test_a_game_that_fails_costs_only_the_device_until_the_run_goes_on(tmp_path):
    matrix, broken = np.random.default_rng(0).normal(size=(1093, 1093)), []

    def product(matrix, vector):
        assert not broken
        return matrix @ vector

    operator = LinearOperator(matrix.shape, partial(product, matrix), partial(product, matrix.T))
    game = lrl.sequence_form_game(lrl.load_game("leduc_poker").treeplexes, operator)
    run = lrl.train(game, "cfr", 5, track=JOINT, out=tmp_path).advance(5)
    broken.append(True)
    run.save(tmp_path)
    broken.clear()
    loaded = lrl.load_run(tmp_path, game)
    with pytest.raises(lrl.InputError, match="game failed"):
        loaded.correlation_device()
    assert_stands_for(loaded.advance(1).correlation_device(), loaded)


def test_a_table_from_version_0_1_gives_a_device(request):
    run = lrl.load_run(request.path.parents[1] / "saving/format1/bm-oftrl")
    assert_stands_for(run.correlation_device("ce"), run, "ce")


def test_samples_are_plans_with_the_devices_payoffs():
    device = lrl.train(SHERIFF, "cfr", 10, track=JOINT).correlation_device()
    policies, game = device.sample(3000, seed=1), device.game
    values = np.array([game.meter.values_and_gains(each.profile)[0] for each in policies])
    assert (abs(values.mean(axis=0) - device.values) < 4 * values.std(axis=0) / 3000**0.5).all()
    assert all(set(row["probabilities"]) <= {0, 1} for row in policies[0].table())
    assert device.sample(seed=4).table() == device.sample(seed=4).table()
    assert device.sample(0) == []
    actions = device.sample_actions(3000, seed=1)
    for draw in range(20):
        chosen = np.concatenate([own[draw] for own in actions])
        for action, row in zip(chosen, policies[draw].table(), strict=True):
            assert row["probabilities"][max(action, 0)] == 1
        assert (actions[0][draw] >= 0).sum() == 2


def test_sampled_actions_follow_the_joint_distribution():
    run = lrl.train("shapley_variant", "cfr", 300)
    counts = np.zeros((3, 3))
    np.add.at(counts, tuple(run.correlation_device("ce").sample_actions(50_000, seed=0)), 1)
    assert counts / 50_000 == pytest.approx(run.joint_distribution, abs=0.01)


def test_a_device_is_made_from_openspiels_policies_and_checked():
    device = lrl.train(SHERIFF, "cfr", 10, track=JOINT).correlation_device()
    weights, policies = zip(*device.to_pyspiel(), strict=True)
    again = lrl.CorrelationDevice.of_policies(SHERIFF, policies, weights)
    assert (again.cce_gap, again.efce_gap) == pytest.approx((device.cce_gap, device.efce_gap))
    profile = device.profiles[:1]
    for weights, profiles in [
        ([-1], profile),
        ([1, 1], profile),
        ([1], 2 * profile),
        ([1], np.nan * profile),
        ([1], profile[:, 1:]),
    ]:
        with pytest.raises(lrl.InputError):
            lrl.CorrelationDevice(device.game, weights, profiles)


def test_ce_gap_in_a_tree_is_openspiels():
    mixed = lrl.train(SHERIFF, "cfr", 8, track=JOINT).correlation_device()
    game, (first, second) = mixed.game, (list_plans(t).toarray() for t in mixed.game.treeplexes)

    def chances(plans, player):
        behaviors = np.array([mixed.policy(k).behaviors[player] for k in range(len(mixed))])
        return np.where(plans > 0, behaviors[:, None], 1).prod(axis=2)

    joint = np.einsum("k,ka,kb->ab", mixed.weights, chances(first, 0), chances(second, 1))
    profiles = np.array([np.append(x, y) for x in first for y in second])
    pure = lrl.CorrelationDevice(game, joint.ravel(), profiles)
    theirs = pyspiel.ce_dist(pyspiel.load_game(SHERIFF), pure.to_pyspiel())
    assert mixed.ce_gap == pytest.approx(max(theirs.deviation_incentives))
    assert mixed.ce_gap == pytest.approx(pure.ce_gap)
    assert lrl.train("leduc_poker", rounds=1, track=JOINT).correlation_device().ce_gap is None


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lrl.Run(SHERIFF, alternate=True, track=JOINT), "no joint play"),
        (
            lambda: lrl.train("matrix_rps", rounds=1, alternate=True).correlation_device(),
            "no joint",
        ),
        (lambda: lrl.Run("cournot", track=JOINT), "finitely many actions"),
        (lambda: lrl.Run(SHERIFF, track=["welfare"]), "unasked"),
        (lambda: lrl.train(SHERIFF, rounds=1).correlation_device(), "joint_distribution"),
        (lambda: lrl.Run(SHERIFF, track=JOINT).correlation_device(), "no rounds"),
        (lambda: lrl.train(SHERIFF, rounds=1, track=JOINT).correlation_device("efce"), "efce_gap"),
        (lambda: lrl.train(SHERIFF, rounds=1, track=JOINT).correlation_device("ce"), "normal-form"),
        (lambda: lrl.train(SHERIFF, rounds=1, track=JOINT).correlation_device("nash"), "concept"),
    ],
)
def test_it_says_why_there_is_none(make, message):
    with pytest.raises(lrl.InputError, match=message):
        make()


def test_the_command_line_shows_and_writes_it(cli, tmp_path):
    run = lrl.train(SHERIFF, rounds=20, track=JOINT, out=tmp_path / "run")
    file, device = tmp_path / "device.json", run.correlation_device()
    shown = cli("show", tmp_path / "run", "--concept", "cce", "--device-file", file)
    assert shown.status == 0
    assert f"Welfare {run.welfare:.6g}, CCE gap {run.cce_gap:.6g}" in shown.out
    written = json.loads(file.read_text())
    assert [part["probability"] for part in written["parts"]] == device.weights.tolist()
    assert written["parts"][0]["policy"][0] == device.policy(0).table()[0]
    assert "exists" in cli("show", tmp_path / "run", "--device-file", file).err
