import pickle
import signal

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as openspiel_policy

import lrl_agents as lrl
from lrl_agents.games import payoffs
from lrl_agents.play import engine
from support import SHERIFF, game


class Forwarding:
    """A user's plain Python learner."""

    def __init__(self, strategy_set, spec="lrl-oftrl:eta=2"):
        self.inner = lrl.make_learner(spec, strategy_set)

    def next_strategy(self):
        return self.inner.next_strategy()

    def observe_utility(self, utility):
        self.inner.observe_utility(utility)
        utility[:] = np.nan  # It is ours to keep or spoil.


@pytest.mark.parametrize("alternate", [False, True])
def test_a_python_learner_plays_as_its_compiled_twin(alternate):
    slow = lrl.train(game("kuhn_poker"), [Forwarding, "cfr+"], 200, alternate=alternate)
    fast = lrl.train(game("kuhn_poker"), ["lrl-oftrl:eta=2", "cfr+"], 200, alternate=alternate)
    assert (slow.compiled, fast.compiled) == (False, True)
    assert np.array_equal(slow.regret, fast.regret)
    assert np.array_equal(slow.average_strategies(), fast.average_strategies())


def test_measures_follow_their_definitions():
    compiled = game("kuhn_poker(players=3)")
    run = lrl.Run(compiled, ["lrl-oftrl:eta=1", "cfr+", "dcfr"])
    played = []
    for _ in range(1100):  # Past the first block of sums.
        played.append(run.current_strategies())
        run.advance(1)
    x = np.array(played)
    u = np.array([compiled.utilities(each) for each in played])
    earned = (u * x).sum(axis=(0, 2))
    best = [t.best_response(s) @ s for t, s in zip(compiled.treeplexes, u.sum(axis=0), strict=True)]
    assert run.regret == pytest.approx(best - earned)
    assert run.mean_payoff == pytest.approx(earned / 1100)
    for player, average in enumerate(run.average_strategies()):
        weights = np.arange(1, 1101) ** player
        assert average == pytest.approx(np.average(x[:, player], axis=0, weights=weights))


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", SHERIFF])
def test_cce_gap_matches_openspiel(name):
    run, spiel = lrl.Run(game(name), "lrl-oftrl:eta=3"), pyspiel.load_game(name)
    iterates = []
    for _ in range(12):
        iterates.append(run.current_policy().to_pyspiel())
        run.advance(1)
    gains = pyspiel.cce_dist(
        spiel, pyspiel.uniform_correlation_device(iterates)
    ).deviation_incentives
    assert np.maximum(run.regret, 0) / 12 == pytest.approx(gains, abs=1e-9)
    assert run.cce_gap == pytest.approx(max(gains))


def test_advancing_in_pieces_changes_nothing():
    whole = lrl.train(game("leduc_poker"), rounds=137)
    pieces = lrl.train(game("leduc_poker"), rounds=0).advance(3).advance(100).advance(34)
    for name in set(whole.history) - {"seconds"}:
        assert np.array_equal(whole.history[name], pieces.history[name])
    assert whole.history["rounds"][[0, -1]].tolist() == [1, 137]


def test_results_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(engine, "_THREADED_TERMS", 0)
    monkeypatch.setattr(engine, "_THREADED_CALL_TERMS", 0)
    monkeypatch.setattr(payoffs, "_TERMS_PER_TASK", 100)
    one, four = (lrl.train(game("kuhn_poker(players=4)"), rounds=50, threads=n) for n in (1, 4))
    assert np.array_equal(one.current_strategies(), four.current_strategies())
    assert np.array_equal(one.history["nash_conv"], four.history["nash_conv"])
    assert four.compiled


def test_until_watches_the_gap_that_suits_the_game():
    zero_sum = lrl.train(game("kuhn_poker"), "cfr+", 10**6, until=1e-4, alternate=True)
    assert 5e-6 < zero_sum.exploitability <= 1e-4
    assert zero_sum.cce_gap is None
    assert 0.009 < lrl.train(game(SHERIFF), "cfr+", 10**6, until=0.01).cce_gap <= 0.01
    with pytest.raises(lrl.InputError, match="no meaning under alternating"):
        lrl.train(game(SHERIFF), until=0.01, alternate=True)


@pytest.mark.parametrize("alternate", [False, True])
def test_best_response_sees_the_round_it_plays(alternate):
    run = lrl.train(game("kuhn_poker"), ["cfr", "best-response"], 100, alternate=alternate)
    assert run.mean_payoff[0] < -1 / 18
    assert run.mean_payoff.sum() == pytest.approx(0, abs=1e-12)
    assert run.regret[1] < 0


def test_fixed_opponents():
    kuhn = game("kuhn_poker")
    assert lrl.train(kuhn, "nash", 3).mean_payoff == pytest.approx([-1 / 18, 1 / 18])
    policy = openspiel_policy.UniformRandomPolicy(pyspiel.load_game("kuhn_poker"))
    assert lrl.train(kuhn, [policy, "uniform"], 3).values == pytest.approx([0.125, -0.125])
    assert lrl.train(kuhn, ["lrl-oftrl", policy]).values[0] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "agents", "message"),
    [
        ("kuhn_poker", ["cfr"] * 3, "2 players, but 3 agents"),
        ("kuhn_poker", [], "2 players, but 0 agents"),
        (SHERIFF, ["cfr", "nash"], "is general-sum"),
        ("kuhn_poker(players=3)", "nash", "has 3 players"),
        ("kuhn_poker", 3, "not an agent"),
    ],
)
def test_bad_seats_are_refused(name, agents, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Run(game(name), agents)


def test_one_learner_cannot_fill_two_seats():
    shared = Forwarding(game("matrix_mp").treeplexes[0])
    with pytest.raises(lrl.InputError, match="new learner for each seat"):
        lrl.Run(game("matrix_mp"), lambda strategy_set: shared)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda x: x[1:], "shape"), (lambda x: x * np.nan, "not finite"), (lambda x: 2 * x, "not in")],
)
def test_a_learner_that_leaves_its_set_stops_the_run(spoil, message):
    class Faulty(Forwarding):
        calls = 0

        def next_strategy(self):
            self.calls += 1
            strategy = super().next_strategy()
            return spoil(strategy) if self.calls > 5 else strategy

    run = lrl.Run(game("kuhn_poker"), ["cfr", Faulty])
    with pytest.raises(lrl.InputError, match=f"Faulty.next_strategy.*{message}"):
        run.advance(10)
    assert run.rounds == 5
    assert np.isfinite(run.regret).all()
    with pytest.raises(lrl.LrlError, match="cannot go on"):
        run.advance(1)


def test_sums_that_overflow_stop_the_run():
    with pytest.raises(lrl.InputError, match="not finite"):
        lrl.train(lrl.normal_form_game([[1e307, 1e307]]), "uniform", 100)


def test_ctrl_c_inside_a_python_learner_leaves_whole_rounds():
    class Interrupted(Forwarding):
        calls = 0

        def observe_utility(self, utility):
            self.calls += 1
            if self.calls == 7:
                signal.raise_signal(signal.SIGINT)
            super().observe_utility(utility)

    run = lrl.Run(game("kuhn_poker"), [Interrupted, "cfr"])
    with pytest.raises(KeyboardInterrupt):
        run.advance(50)
    run.advance(50 - run.rounds)
    whole = lrl.train(game("kuhn_poker"), [Forwarding, "cfr"], 50)
    assert np.array_equal(run.history["regret"], whole.history["regret"])


@pytest.mark.parametrize(("name", "value"), [("kuhn_poker", -1 / 18), ("leduc_poker", -0.0856064)])
def test_solve_gives_the_known_values(name, value):
    solution = lrl.solve(game(name))
    assert solution.values == pytest.approx([value, -value], abs=1e-7)
    assert pyspiel.nash_conv(pyspiel.load_game(name), solution.policy.to_pyspiel()) < 1e-9


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_solve_handles_constant_sums_in_any_unit(unit):
    matrix = unit * np.array([[3.0, 0.0], [1.0, 2.0]])
    solution = lrl.solve(lrl.normal_form_game([matrix, 5 * unit - matrix]))
    assert solution.values / unit == pytest.approx([1.5, 3.5])


@pytest.mark.parametrize(("agent", "power"), [("lrl-oftrl", 10), ("cfr", 0)])
def test_the_automatic_average_is_the_better_of_two(agent, power):
    name = "kuhn_poker"
    run, plain, late = (
        lrl.train(game(name), f"{agent}:average={p}", 2000) for p in ("auto", 0, 10)
    )
    assert run.nash_conv == min(plain.nash_conv, late.nash_conv)
    assert run.average_powers.tolist() == [power] * 2
    assert lrl.evaluate(game(name), run.average_policy()).nash_conv == pytest.approx(run.nash_conv)


def test_a_built_in_learner_made_for_another_set_is_checked():
    kuhn = game("kuhn_poker")
    with pytest.raises(lrl.InputError, match="not in"):
        lrl.Run(kuhn, lambda strategy_set: lrl.make_learner("cfr+", kuhn.treeplexes[0]))


def test_a_learner_cannot_leave_one_run_for_another():
    first = lrl.train(game("kuhn_poker"), rounds=5)
    with pytest.raises(lrl.InputError, match="already has a seat"):
        lrl.Run(game("kuhn_poker"), [lambda strategy_set: first.learners[0], "cfr"])


def test_arrays_that_kernels_or_caches_trust_are_read_only():
    kuhn, policy = game("kuhn_poker"), lrl.train(game("kuhn_poker"), rounds=1).average_policy()
    tree = kuhn.treeplexes[0]
    trusted = [
        kuhn.offsets,
        tree.declared_order,
        tree.starts,
        *tree.layout[2:],
        lrl.Box(0, 1).index,
    ]
    assert not any(array.flags.writeable for array in [*trusted, *policy.behaviors])
    with pytest.raises(lrl.InputError, match="probability distribution"):
        lrl.TreeplexPolicy(kuhn, [np.ones(13)] * 2)


@pytest.mark.parametrize("name", ["kuhn_poker", "shapley_variant", "matrix_brps"])
def test_a_policy_can_be_sent_to_another_process(name):
    run = lrl.train(game(name), rounds=20)
    policy = run.average_policy()
    sent = pickle.loads(pickle.dumps(policy))
    assert sent.table() == policy.table()
    assert lrl.evaluate(game(name), sent).nash_conv == pytest.approx(run.nash_conv)


@pytest.mark.parametrize("spec", ["lrl-oftrl", "lrl-oftrl:eta=1,average=3", "cmwu:eta=1"])
def test_a_run_that_cannot_resume_keeps_its_averaging(spec, tmp_path):
    run = lrl.train(
        game("kuhn_poker"), lambda each: lrl.make_learner(spec, each), 100, out=tmp_path
    )
    loaded = lrl.load_run(tmp_path)
    assert (loaded.nash_conv, list(loaded.average_powers)) == (
        run.nash_conv,
        list(run.average_powers),
    )


def test_track_takes_names():
    with pytest.raises(lrl.InputError, match="list of names"):
        lrl.Run("kuhn_poker", track=True)
