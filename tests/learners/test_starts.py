"""`start=`: every learner plays it first, remembers it, and is saved and copied with it."""

import copy
import json
import pickle

import cvxpy as cp
import numpy as np
import pytest
from open_spiel.python import policy as openspiel_policy
from open_spiel.python.algorithms import cfr

import lrl_agents as lrl
from lrl_agents.learners.registry import BUILT_IN
from support import game, pure_strategies, random_treeplex

MATRIX = "random_normal_form(actions=3)"
ON_ANY_SET = ["lrl-oftrl", "lrl-oftrl:eta=0.1", "lrl-oftrl:eta=theory", "ogda"]
LEARNERS = [name for name in BUILT_IN if name not in ("uniform", "best-response")]
CASES = [
    *((MATRIX, agent) for agent in [*LEARNERS, "bm-oftrl:eta=theory", "barrier-oftrl:eta=0.1"]),
    *((name, agent) for name in ("cournot", "braess") for agent in ON_ANY_SET),
    *(("kuhn_poker", agent) for agent in ("lrl-oftrl:optimistic=false", "pcfr+", "omwu")),
    ("braess", "barrier-oftrl:eta=0.1"),
]


def same(first, second, **tolerance):
    return all(np.allclose(a, b, **tolerance) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize(("name", "agent"), CASES)
def test_every_learner_plays_one_random_start_and_goes_on_exactly(name, agent, tmp_path):
    start = lrl.Run(game(name), "ogda", start="random", seed=3).current_strategies()
    run = lrl.train(game(name), agent, 1, start="random", seed=3)
    assert same(run.average_strategies(), start, rtol=1e-7, atol=1e-8)
    run.advance(4, out=tmp_path)
    others = [lrl.load_run(tmp_path), copy.deepcopy(run), pickle.loads(pickle.dumps(run))]
    run.advance(5)
    for other in others:
        assert (other.starts, other.seed) == (["random"] * run.game.num_players, 3)
        assert same(other.advance(5).current_strategies(), run.current_strategies(), rtol=0, atol=0)


@pytest.mark.parametrize(("name", "agent"), CASES)
def test_a_learner_that_is_shown_nothing_stays_at_its_start(name, agent):
    own = game(name).strategy_sets[0]
    start = lrl.Run(game(name), "ogda", start="random", seed=1).points("current")[0]
    learner = lrl.make_learner(agent, own, game(name).constants)
    learner.start_at(start)
    for _ in range(3):
        learner.observe_utility(np.zeros(own.dimension))
    assert np.allclose(learner.next_strategy(), start, atol=1e-6)


@pytest.mark.parametrize(("name", "agent"), [case for case in CASES if "theory" not in case[1]])
def test_a_start_on_the_boundary_is_played_to_within_a_billionth(name, agent):
    sets = game(name).strategy_sets
    corners = [each.best_response(-np.arange(each.dimension) % 3 - 1.5) for each in sets]
    run = lrl.train(game(name), agent, 1, start=corners)
    assert same(run.points(), corners, rtol=0, atol=5e-9)
    assert np.isfinite(run.advance(30).nash_conv)


def test_omwu_weights_each_pure_strategy_by_its_chance_under_the_start():
    rng = np.random.default_rng(0)
    tree = random_treeplex(rng, 6, 3)
    start, vertices = tree.random_point(rng), pure_strategies(tree)
    learner, total = lrl.make_learner("omwu:eta=0.3", tree), tree.zeros()
    learner.start_at(start)
    for utility in rng.normal(size=(5, tree.dimension)):
        learner.observe_utility(utility)
        total += utility
    chances = np.prod(np.where(vertices, tree.normalize(start), 1), axis=1)
    weights = chances * np.exp(0.3 * vertices @ (total + utility))
    assert np.allclose(learner.next_strategy(), weights @ vertices / weights.sum())


@pytest.mark.parametrize("solver", ["newton", "prox-newton"])
@pytest.mark.parametrize("name", ["kuhn_poker", "braess", "cournot"])
def test_algorithm_1_is_regularised_by_the_divergence_from_the_start(name, solver):
    own, rng = game(name).strategy_sets[0].standard, np.random.default_rng(0)
    start, total = own.random_point(rng), own.zeros()
    learner = lrl.make_learner(f"lrl-oftrl:eta=0.5,solver={solver}", own)
    learner.start_at(start)
    for utility in rng.normal(size=(6, own.dimension)):
        lifted = np.append(-utility[1:] @ learner.next_strategy()[1:], utility[1:])
        learner.observe_utility(utility)
        total += lifted
    _, _, a_eq, b_eq, low, high = own.linear_constraints()
    y, capped = cp.Variable(own.dimension), np.flatnonzero(np.isfinite(high))
    inside = [y[0] <= 1, y[1:] >= low * y[0]]
    inside += [y[1 + capped] <= high[capped] * y[0]] if len(capped) else []
    inside += [a_eq @ y[1:] == b_eq * y[0]] if len(b_eq) else []
    divergence = cp.sum(y / start - cp.log(y)) - own.dimension * y[0]
    cp.Problem(cp.Maximize(0.5 * (total + lifted) @ y - divergence), inside).solve()
    assert np.allclose(learner.next_strategy(), y.value / y.value[0], atol=2e-4)


def test_cfr_plays_the_start_wherever_no_regret_is_positive(monkeypatch):
    kuhn = game("kuhn_poker")
    start = openspiel_policy.TabularPolicy(kuhn.openspiel.game)
    first = np.random.default_rng(2).choice([0.0, 1.0, 0.3], len(start.states))
    start.action_probability_array[:] = np.column_stack((first, 1 - first))

    def match(policy, nodes):
        for key, node in nodes.items():
            weights = np.maximum([node.cumulative_regret[action] for action in (0, 1)], 0)
            total = weights.sum()
            policy.policy_for_key(key)[:] = weights / total if total else start.policy_for_key(key)

    monkeypatch.setattr(cfr, "_update_current_policy", match)
    theirs, ours = cfr.CFRSolver(kuhn.openspiel.game), lrl.Solver(kuhn, "cfr", start=start)
    match(theirs._current_policy, theirs._info_state_nodes)
    for _ in range(10):
        assert np.allclose(
            ours.current_policy().to_tabular().action_probability_array,
            theirs.current_policy().action_probability_array,
        )
        theirs.evaluate_and_update_policy()
        ours.evaluate_and_update_policy()


def test_a_random_start_does_not_depend_on_how_a_tree_is_stored():
    tree = lrl.Treeplex([0, 0, 0, 1], [2, 2, 2, 3])
    other = lrl.Treeplex(tree.parents, tree.widths, order=[3, 2, 0, 1])
    assert (tree.declared_order != other.declared_order).any()
    points = [each.declared(each.random_point(np.random.default_rng(1))) for each in (tree, other)]
    assert np.array_equal(*points)


def test_seeds_and_seats_differ_and_a_fresh_seed_is_recorded():
    runs = [lrl.Run(game(MATRIX), start="random") for _ in range(2)]
    first, second = (run.current_strategies() for run in runs)
    assert not np.allclose(first, second)
    assert not np.allclose(*first)
    again = lrl.Run(game(MATRIX), start="random", seed=runs[0].summary()["seed"])
    assert np.array_equal(again.current_strategies(), first)


@pytest.mark.parametrize("name", ["kuhn_poker", "braess"])
def test_whatever_has_strategies_is_a_start(name, tmp_path):
    old = lrl.train(game(name), "ogda", 20, out=tmp_path)
    starts = [old, old.average_strategies(), tmp_path, f"saved:path={tmp_path}", [old, tmp_path]]
    for start in starts + ([old.average_policy()] if name == "kuhn_poker" else []):
        new = lrl.Run(game(name), "ogda", start=start)
        assert same(new.current_strategies(), old.average_strategies())


def test_a_vector_is_every_seats_start_unless_each_picks_one_number():
    run = lrl.Run(game(MATRIX), "ogda", start=[0.2, 0.3, 0.5])
    assert np.allclose(run.current_strategies(), [[0.2, 0.3, 0.5]] * 2)
    run = lrl.Run(game("cournot"), "ogda", start=[0.1, 0.2])
    assert np.allclose(run.current_strategies(), [[0.1], [0.2]])


def test_a_solution_is_a_start_and_seats_that_do_not_learn_keep_their_play():
    kuhn = game("kuhn_poker")
    for start in (lrl.solve(kuhn), "nash"):
        assert lrl.Run(kuhn, "cfr", start=start).current_nash_conv < 1e-12
    run = lrl.Run(kuhn, ["uniform", "cfr"], start="random", seed=0)
    assert run.starts == [None, "random"]
    assert np.array_equal(run.current_strategies()[0], kuhn.treeplexes[0].center())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, 'Only start="random" uses a seed'),
        ({"start": "random", "seed": -1}, "seed must be"),
        *(({"start": each}, "Unknown start") for each in ("cfr+", "random:seed=1", 3, lrl.Rule)),
        ({"start": ["random"] * 3}, "2 players, but start has 3"),
        ({"start": [[0.2, 0.3, 0.6], None]}, "start of player 0 is not in"),
        ({"start": [None, [0.5, 0.5]]}, "start of player 1 must have shape"),
    ],
)
def test_a_bad_start_is_refused(options, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Run(game(MATRIX), **options)


@pytest.mark.parametrize("agent", ["cfr+", "omwu", "ogda"])
def test_a_batch_starts_each_game_as_train_does(agent):
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 3, 3))
    batch = lrl.train_batch(payoffs, agent, 8, start="random", seed=5)
    one = lrl.train(lrl.normal_form_game(payoffs[2]), agent, 8, start="random", seed=5)
    assert np.allclose(batch.regret[2], one.regret)
    assert batch.seed == 5


def test_the_command_takes_a_start_and_names_it(cli):
    arguments = "train", "kuhn_poker", "--rounds", 5, "--start", "random", "--seed", 7
    assert "Start: random, with seed 7" in cli(*arguments).out
    run = lrl.train("kuhn_poker", rounds=5, start="random", seed=7)
    assert json.loads(cli(*arguments, "--json").out)["nash_conv"] == run.nash_conv
