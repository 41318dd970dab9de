import copy
import csv
import json
import pickle

import cvxpy
import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as python_policy
from open_spiel.python.algorithms import expected_game_score, mcts, nash_averaging, tabular_qlearner
from open_spiel.python.bots import uniform_random

import lrl_agents as lrl
import lrl_envs
from lrl_agents.cli.app import main
from lrl_agents.episodes.returns import half_width_of
from lrl_agents.experiments.leagues.ratings import nash_mixture
from lrl_agents.measures.correlated.device import CorrelationDevice
from support import game


def uniformly(batch):
    return batch["action_mask"] / batch["action_mask"].sum(axis=1, keepdims=True)


def last_action(observation):
    return int(np.flatnonzero(observation["action_mask"])[-1])


def random_bots(player_id, rng=np.random):
    return uniform_random.UniformRandomBot(player_id, rng)


def tables(kind, count):
    rng = np.random.default_rng(0)
    for size in rng.integers(2, 12, count):
        table = {
            "generic": rng.normal(size=(size, size)),
            "ties": rng.integers(2, size=(size, size)) * 1.0,
            "cyclic": rng.normal(size=(size, 2)) @ rng.normal(size=(2, size)),
            "scales": rng.normal(size=(size, size)) * 10.0 ** rng.integers(-14, 1, (size, size)),
        }[kind]
        yield table - table.T


@pytest.mark.parametrize("kind", ["generic", "ties", "cyclic"])
def test_the_mixture_is_the_equilibrium_of_greatest_entropy(kind):
    for table in tables(kind, 8):
        table = table[np.ix_(*[np.unique(table, axis=0, return_index=True)[1]] * 2)]
        p = cvxpy.Variable(len(table))
        entropy = cvxpy.Maximize(cvxpy.sum(cvxpy.entr(p)))
        cvxpy.Problem(entropy, [table @ p <= 0, cvxpy.sum(p) == 1]).solve()
        assert nash_mixture(table) == pytest.approx(p.value, abs=3e-4)


@pytest.mark.parametrize("kind", ["generic", "ties", "cyclic", "scales"])
def test_clones_change_no_rating(kind):
    for table in tables(kind, 8):
        chosen = [*range(len(table)), 0, 0, 1]
        cloned, ratings = table[np.ix_(chosen, chosen)], table @ nash_mixture(table)
        assert ratings.max() <= 1e-9 * np.abs(table).max()
        assert cloned @ nash_mixture(cloned) == pytest.approx(ratings[chosen], abs=1e-9)


def test_ratings_are_openspiels_nash_averages():
    table = max(tables("generic", 5), key=len)
    matrix = lrl.normal_form_game([table, -table])
    pure = np.column_stack([np.ones(len(table)), np.eye(len(table))])
    entrants = {i: lrl.TreeplexPolicy(matrix, [row, row]) for i, row in enumerate(pure)}
    result = lrl.league(matrix, entrants)
    mixture, ratings = nash_averaging.nash_averaging(pyspiel.create_matrix_game(table, -table))
    assert result.payoffs == pytest.approx(table)
    assert list(result.mixture.values()) == pytest.approx(mixture.ravel(), abs=1e-5)
    assert list(result.ratings.values()) == pytest.approx(ratings.ravel(), abs=1e-5)


def test_exact_seatings_are_openspiels_with_three_players():
    kuhn = game("kuhn_poker(players=3)")
    played = kuhn.openspiel.game
    policies = {
        "trained": lrl.train(kuhn, "cfr", 5).average_policy(),
        "network": python_policy.UniformRandomPolicy(played),
    }
    result = lrl.league(kuhn, {"trained": "cfr", "network": uniformly}, rounds=5)
    assert len(result.seatings) == 8
    for seating, meeting in result.seatings.items():
        seated = [policies[name] for name in seating]
        expected = expected_game_score.policy_value(played.new_initial_state(), seated)
        assert meeting.exact
        assert meeting.payoffs == pytest.approx(expected)
    lone = [
        x.payoffs[k.index("trained")] for k, x in result.seatings.items() if k.count("trained") == 1
    ]
    assert result.payoffs[0, 1] == pytest.approx(np.mean(lone))
    assert not result.half_widths.any()


def test_every_kind_of_entrant_plays_and_is_left_as_it_was(tmp_path):
    kuhn = game("kuhn_poker")
    solver = lrl.Solver(kuhn, "cfr")
    solver.run.advance(9).save(tmp_path)
    agents = lrl_envs.play_episodes(kuhn, "lrl-oftrl", 50, seed=0).agents
    learners = [tabular_qlearner.QLearner(seat, 2) for seat in (0, 1)]
    rng = np.random.RandomState(0)
    exact = {
        "solver": solver,
        "run": solver.run,
        "saved": tmp_path,
        "bot": lrl.Bot(solver, 0),
        "solution": lrl.solve(kuhn),
        "agents": agents,
        "network": uniformly,
    }
    sampled = {
        "q": learners,
        "bots": [uniform_random.UniformRandomBot(seat, rng) for seat in (0, 1)],
        "cpp": lambda seat: pyspiel.make_uniform_random_bot(seat, seat),
        "rule": last_action,
    }
    before = copy.deepcopy(rng).rand(), solver.run.rounds, [each.episodes for each in agents]
    result = lrl.league(kuhn, exact | sampled, 20)
    assert not result.failures
    assert all(x.exact == (exact.keys() >= set(k)) for k, x in result.seatings.items())
    assert before == (rng.rand(), solver.run.rounds, [each.episodes for each in agents])
    assert not any(each._q_values for each in learners)
    seeded = np.delete(result.payoffs[:4], result.entrants.index("cpp"), axis=1)
    assert seeded == pytest.approx(np.tile(seeded[0], (4, 1)))


def test_the_best_response_rates_each_entrant_by_its_exploitability():
    run = lrl.train(game("kuhn_poker"), "cfr", 5)
    result = lrl.league(run.game, {"run": run, "best": "best-response"})
    assert result.ratings == pytest.approx({"run": -run.exploitability, "best": 0})


class Watcher(pyspiel.Bot):
    """Notes each hand's three cards, and makes as many moves as `bets` leads to."""

    def __init__(self, bets, seen):
        super().__init__()
        self.bets, self.note = bets, lambda cards: seen.append(cards)

    def restart(self):
        self.cards = []

    def inform_action(self, state, player, action):
        if player == pyspiel.PlayerId.CHANCE:
            self.cards.append(action)
            if len(self.cards) == 3:
                self.note(tuple(self.cards))

    def step(self, state):
        return state.legal_actions()[-1] if self.bets else 1


def test_every_seating_gets_the_same_cards_however_it_plays():
    seen = []
    no_folds = lambda batch: uniformly({"action_mask": batch["action_mask"] * [0, 1, 1]})  # noqa: E731
    entrants = {
        "calls": [Watcher(False, seen), no_folds],
        "raises": [Watcher(True, seen), no_folds],
    }
    assert not lrl.league("leduc_poker", entrants, 30, exact=False).failures
    assert seen == seen[:30] * 4
    assert len(set(seen)) > 20


@pytest.mark.parametrize("rng", [np.random, np.random.RandomState(0), np.random.default_rng(0)])
def test_copies_of_a_bot_choose_independently_and_a_seed_repeats_them(rng):
    entrants = dict.fromkeys(["one", "clone"], (random_bots(0, rng), random_bots(1, rng)))
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, again, other = (lrl.league("matrix_rps", entrants, 60, seed=x) for x in (0, 0, 1))
    assert all(set(each.returns[:, 0]) == {-1, 0, 1} for each in first.seatings.values())
    returns = first.seatings["one", "clone"].returns
    assert (returns == again.seatings["clone", "one"].returns).all()
    assert (returns != other.seatings["one", "clone"].returns).any()
    assert first.mixture == {"one": 0.5, "clone": 0.5}
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_the_bots_of_a_correlation_device_still_share_their_draw():
    battle = lrl.normal_form_game([np.diag([2.0, 1.0]), np.diag([1.0, 2.0])])
    pure = np.array([[1, 1, 0] * 2, [1, 0, 1] * 2], float)
    device = CorrelationDevice(battle, np.full(2, 0.5), pure)
    result = lrl.league(battle, {"one": device.bots(), "other": device.bots()}, 40)
    assert set(result.seatings["one", "one"].returns[:, 0]) == {1, 2}
    assert set(result.seatings["one", "other"].returns[:, 0]) == {0, 1, 2}


def test_intervals_cover_the_exact_payoff_and_shared_deals_narrow_them():
    kuhn = game("kuhn_poker")
    entrants = {"a": lrl.train(kuhn, "cfr", 30), "b": lrl.train(kuhn, "cfr", 3)}
    truth = lrl.league(kuhn, entrants).payoffs[0, 1]
    leagues = [
        lrl.league(kuhn, entrants, 60, seed=x, confidence=0.8, exact=False) for x in range(30)
    ]
    assert 21 <= sum(abs(x.payoffs[0, 1] - truth) <= x.half_widths[0, 1] for x in leagues) < 30
    apart = leagues[0].seatings["a", "b"].half_widths[0] / np.sqrt(2)
    assert leagues[0].half_widths[0, 1] < 0.7 * apart


@pytest.mark.parametrize("count", [20, 50, 400])
def test_intervals_hold_where_losses_are_rare(count):
    from scipy.stats import binom

    losses = np.arange(count + 1)
    samples = np.where(np.arange(count)[:, None] < losses, -1.0, 1.0)
    mean, half_width = samples.mean(axis=0), half_width_of(samples, 0.95, (-1, 1))
    for chance in np.geomspace(1e-3, 0.5, 60):
        covered = np.abs(mean - (1 - 2 * chance)) <= half_width
        assert binom.pmf(losses, count, chance) @ covered > 0.94


def test_a_game_too_large_to_compile_is_sampled():
    four = pyspiel.load_game("connect_four")
    search = mcts.MCTSBot(four, 2, 8, mcts.RandomRolloutEvaluator())
    native = pyspiel.MCTSBot(four, pyspiel.RandomRolloutEvaluator(1, 0), 2, 100, 10, True, 0, False)
    entrants = {"mcts": search, "native": native, "uniform": "uniform", "network": uniformly}
    agents = [lrl.Agent(four, seat, seed=0) for seat in (0, 1)]
    lrl_envs.play_episodes(four, agents, 5, seed=0)
    result = lrl.league(four, entrants | {"agents": agents}, 4)
    assert [each.episodes for each in agents] == [5, 5]
    assert not result.failures
    assert result.standings()[0]["entrant"] == "native"
    assert result.payoffs[1, 2] == 1
    assert result.half_widths[1, 2] > 0
    assert (result.payoffs[2] == result.payoffs[3])[[0, 2, 3]].all()


@pytest.mark.parametrize("name", ["leduc_poker", "goofspiel(num_cards=3,players=3)"])
def test_a_sampled_network_gets_batches_and_plays_as_its_policy_would(name):
    sizes = []

    def network(batch):
        sizes.append(len(batch["observation"]))
        return uniformly(batch)

    result = lrl.league(name, {"network": network, "uniform": "uniform"}, 260, exact=False)
    first, *others = (each.returns for each in result.seatings.values())
    assert all((first == each).all() for each in others)
    assert max(sizes) == 256


def test_a_game_that_deals_for_itself_deals_every_seating_alike():
    result = lrl.league("negotiation", {"one": "uniform", "clone": "uniform"}, 10)
    first, *others = (each.returns for each in result.seatings.values())
    assert first.any()
    assert all((first == each).all() for each in others)


def test_a_failing_entrant_loses_no_one_elses_results(tmp_path):
    def broken(observation):
        raise RuntimeError("out of memory")

    sound = {"nash": "nash", "uniform": "uniform"}
    faulty = {"broken": broken, "logits": lambda x: x["action_mask"] - 2.0, "lost": tmp_path}
    result = lrl.league("kuhn_poker", faulty | sound, 5)
    assert len(result.seatings) == 4
    assert not np.diag(result.payoffs)[3:].any()
    assert {name: result.ratings[name] for name in sound} == lrl.league("kuhn_poker", sound).ratings
    assert np.isnan([result.ratings[name] for name in faulty]).all()
    assert "out of memory" in str(result)
    assert "not a distribution" in str(result)
    result.save(tmp_path / "league")
    with pytest.raises(RuntimeError, match="out of memory"):
        lrl.league("kuhn_poker", [broken])


def test_ctrl_c_hands_over_what_was_finished():
    def impatient(observation):
        if observation["action_mask"].ndim == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        lrl.league("kuhn_poker", ["uniform", impatient], 5, exact=False)
    assert list(caught.value.league.seatings) == [("uniform", "uniform")]
    assert "uniform" in str(caught.value.league)


@pytest.mark.parametrize(
    ("entrants", "reason"),
    [
        ({}, "at least one"),
        ({"a": "unifrom"}, "uniform"),
        ({"a": "runs/missing"}, "no directory"),
        ({"a": lambda player_id: random_bots(0)}, "built for player 0"),
        ({"a": ["uniform"] * 3}, "3 players for 2 seats"),
        ({"a": random_bots(0)}, "built for player 0"),
        ({"a": [random_bots(1), random_bots(0)]}, "built for player 1"),
        ({"a": pyspiel.make_uniform_random_bot(0, 0)}, "plays one seat"),
        ({"a": [pyspiel.make_uniform_random_bot(0, 0)] * 2}, "plays one seat"),
        ({1: "uniform", "1": "nash"}, "read the same"),
        (["uniform"] * 257, "seatings"),
    ],
)
def test_mistakes_are_refused_before_any_play(entrants, reason):
    with pytest.raises(lrl.InputError, match=reason):
        lrl.league("kuhn_poker", entrants)


def test_a_convex_game_has_a_league():
    run = lrl.train("cournot", rounds=20)
    result = pickle.loads(pickle.dumps(lrl.league("cournot", {"run": run, "centre": "uniform"})))
    assert result.seatings[("run",) * run.game.num_players].payoffs == pytest.approx(run.values)


def test_the_command_names_runs_specs_and_python_objects(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = lrl.train(game("kuhn_poker"), "cfr", 5, out="eta=1")
    (tmp_path / "league_rules.py").write_text("def bets(observation):\n    return 1\n")
    entrants = ["eta=1", "-$x$=cfr:alpha=2", "bets=league_rules.py:bets"]
    options = ["--rounds", "5", "--episodes", "10", "--out", "league", "--json"]
    with pytest.raises(SystemExit, match="0"):
        main(["league", *options, "kuhn_poker", "--", *entrants])
    summary = json.loads(capsys.readouterr().out)
    assert summary["entrants"] == ["eta=1", "-$x$", "bets"]
    with open("league/league.csv") as file:
        rows = list(csv.DictReader(file))
    assert float(rows[0]["payoff_0"]) == pytest.approx(run.values[0])
    assert [(row["entrant_1"], row["episodes"]) for row in rows[1:3]] == [
        ("'-$x$", "0"),
        ("bets", "10"),
    ]
    assert (tmp_path / "league/league.png").read_bytes().startswith(b"\x89PNG")


def test_episodes_take_both_kinds_of_function_and_whatever_has_a_policy(tmp_path):
    kuhn, calls = game("kuhn_poker"), []

    def returns(agents):
        return lrl_envs.play_episodes(kuhn, agents, 40, seed=0).returns.tolist()

    def counted(observation):
        calls.append(observation["action_mask"].shape)
        return 1

    assert returns(uniformly) == returns("uniform")
    assert returns(counted) == returns(lambda batch: np.eye(2)[[1] * len(batch["observation"])])
    assert calls == [(2,)] * 80
    solver = lrl.Solver(kuhn, "cfr")
    solver.run.advance(5).save(tmp_path)
    bots = [lrl.Bot(tmp_path, seat, 0, game=kuhn) for seat in (0, 1)]
    for source in (solver, tmp_path, bots, lambda player_id: solver.run):
        assert returns(source) == returns(solver.run)
    assert returns(lrl.solve(kuhn)) == returns("nash")
    assert lrl.evaluate(kuhn, uniformly).nash_conv == pytest.approx(11 / 12)
