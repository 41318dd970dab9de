"""A learner that was written with no thought of starts takes one as its built-in twin does."""

import copy
import pickle
import threading

import numpy as np
import pytest

import lrl_agents as lrl
from support import game

MATRIX = "random_normal_form(actions=3)"
HEDGE, OMWU, ASCENT = "omwu:eta=1,optimistic=false", "omwu:eta=1", "ogda:eta=0.1,optimistic=false"


def same(first, second, tolerance=1e-7):
    pairs = zip(first.current_strategies(), second.current_strategies(), strict=True)
    return all(np.allclose(a, b, rtol=0, atol=tolerance) for a, b in pairs)


class DOMD(lrl.Rule):
    def init(self, tree):
        return {"scores": tree.zeros(), "behavior": tree.softmax(tree.zeros())}

    def update(self, tree, state, utility):
        step = tree.advantages(state["behavior"], utility)
        scores = state["scores"] + step
        return {"scores": scores, "behavior": tree.softmax(scores + step)}


class DOMDWithStart(DOMD):
    def start_at(self, tree, start):
        behavior = start.inside().behavior
        return {"scores": np.log(behavior), "behavior": behavior}


class Anchored(lrl.Rule):
    """It too calls `softmax`, but a prior there would count again in each round."""

    def init(self, tree):
        return {"anchor": tree.uniform(), "behavior": tree.uniform()}

    def update(self, tree, state, utility):
        anchor = tree.softmax(np.log(state["anchor"]) + utility)
        return {"anchor": anchor, "behavior": tree.softmax(np.log(anchor) + utility)}


class Decaying(lrl.Rule):
    def init(self, tree):
        return {"total": tree.zeros(), "rounds": 0}

    def update(self, tree, state, utility):
        return {"total": state["total"] + utility, "rounds": state["rounds"] + 1}

    def strategy(self, tree, state):
        step = np.maximum(state["rounds"], 1) ** -0.5
        return tree.sequence_form(tree.softmax(step * state["total"]))


class Exponential(lrl.Rule):
    def init(self, tree):
        return {"total": tree.zeros(), "behavior": tree.uniform()}

    def update(self, tree, state, utility):
        total = state["total"] + utility
        return {"total": total, "behavior": tree.normalize(np.exp(total))}


class CFRPlus(lrl.Rule):
    def init(self, tree):
        return {"regret": tree.zeros(), "behavior": tree.uniform()}

    def update(self, tree, state, utility):
        regret = np.maximum(state["regret"] + tree.advantages(state["behavior"], utility), 0)
        return {"regret": regret, "behavior": tree.normalize(regret)}


class Ascent(lrl.Rule):
    def init(self, tree):
        return {"strategy": tree.center()}

    def update(self, tree, state, utility):
        return {"strategy": tree.project(state["strategy"] + 0.1 * utility)}


class Leader(lrl.Rule):
    def init(self, tree):
        return {"total": tree.zeros(), "strategy": tree.best_response(tree.zeros())}

    def update(self, tree, state, utility):
        total = state["total"] + utility
        return {"total": total, "strategy": tree.best_response(total)}


class Summing:
    def __init__(self, strategy_set):
        self.set, self.total = strategy_set, np.zeros(strategy_set.dimension)

    def observe_utility(self, utility):
        self.total += utility


class FictitiousPlay(Summing):
    def next_strategy(self):
        return self.set.best_response(self.total)


class Hedge(Summing):
    def next_strategy(self):
        assert isinstance(self.set, lrl.Treeplex)
        return self.set.sequence_form(self.set.softmax(self.total))


class Lazy(Summing):
    def next_strategy(self):
        return self.set.project(self.set.center() + 0.001 * self.total)


class Projecting(Summing):
    def next_strategy(self):
        return self.set.project(0.001 * self.total)


class Multiplying:
    def __init__(self, tree):
        self.tree, self.softmax = tree, tree.softmax
        self.behavior = self.softmax(tree.zeros())

    def next_strategy(self):
        return self.tree.sequence_form(self.behavior)

    def observe_utility(self, utility):
        self.behavior = self.softmax(np.log(self.behavior) + utility)


class Wrapped:
    def __init__(self, strategy_set):
        self.inner = lrl.make_learner("omwu", strategy_set)

    def next_strategy(self):
        return self.inner.next_strategy()

    def observe_utility(self, utility):
        self.inner.observe_utility(utility)


TWINS = [
    *(("kuhn_poker", rule, OMWU) for rule in (DOMD, DOMDWithStart, Anchored, lrl.on_numpy(DOMD))),
    ("kuhn_poker", Decaying, f"{HEDGE},decay=0.5"),
    ("kuhn_poker", CFRPlus, "cfr+"),
    ("kuhn_poker", Hedge, HEDGE),
    ("kuhn_poker", Multiplying, HEDGE),
    ("kuhn_poker", Wrapped, "omwu"),
    ("kuhn_poker", lambda tree: lrl.make_learner("dcfr", tree), "dcfr"),
    (MATRIX, Exponential, HEDGE),
    *((name, Ascent, ASCENT) for name in ("kuhn_poker", "cournot")),
]


@pytest.mark.parametrize(("name", "own", "built_in"), TWINS)
def test_it_plays_as_the_built_in_learner_does_from_that_start(name, own, built_in):
    ours, theirs = (lrl.Run(game(name), a, start="random", seed=0) for a in (own, built_in))
    assert same(ours, theirs)
    assert same(ours.advance(10), theirs.advance(10))
    assert "note" not in ours.summary()["reports"][0]


@pytest.mark.parametrize(
    ("own", "built_in"), [(DOMD, OMWU), (Anchored, OMWU), (Multiplying, HEDGE), (CFRPlus, "cfr+")]
)
def test_also_from_a_policy_on_the_boundary_and_after_a_pause(own, built_in, tmp_path):
    kuhn = game("kuhn_poker")
    start = lrl.train(kuhn, "cfr+", 2).current_policy()
    lrl.register("own", own)
    run = lrl.train(kuhn, "own", 3, start=start, out=tmp_path)
    others = [copy.deepcopy(run), pickle.loads(pickle.dumps(run))]
    others += [lrl.load_run(tmp_path)] * issubclass(own, lrl.Rule)
    assert same(run.advance(9), lrl.train(kuhn, built_in, 12, start=start), 1e-5)
    assert all(same(other.advance(9), run, 0) for other in others)


@pytest.mark.parametrize("name", ["kuhn_poker", "cournot", "braess"])
@pytest.mark.parametrize("agent", [FictitiousPlay, Leader])
def test_fictitious_play_answers_the_start_as_in_the_textbook(name, agent):
    start = lrl.Run(game(name), "ogda", start="random", seed=2).points("current")
    run = lrl.Run(game(name), agent, start="random", seed=2)
    assert all(map(np.allclose, run.points("current"), start))
    answers = map(
        lambda own, u: own.best_response(u), run.game.strategy_sets, run.game.utilities(start)
    )
    assert all(map(np.allclose, run.advance(1).points("current"), answers))
    assert not run.summary()["reports"][0]


@pytest.mark.parametrize("agent", [Lazy, Projecting])
def test_a_projected_sum_is_gradient_ascent_from_the_start_while_it_stays_inside(agent):
    start, twin = [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6]], "ogda:eta=0.001,optimistic=false"
    assert same(*(lrl.train(game(MATRIX), each, 9, start=start) for each in (agent, twin)))


def test_a_changed_rule_goes_on_from_its_saved_strategies_and_not_its_start(tmp_path):
    lrl.register("own", Exponential)
    run = lrl.train(game(MATRIX), "own", 3, start="random", seed=0, out=tmp_path)
    lrl.register("own", type("Revised", (Exponential,), {"revision": 2}))
    strategies = [each.strategy for each in lrl.load_run(tmp_path).learners]
    assert np.allclose(strategies, run.points("current"))


def test_a_batch_starts_a_users_rule_as_train_does():
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 3, 3))
    own, built_in = (lrl.train_batch(payoffs, a, 8, start="random", seed=5) for a in (DOMD, OMWU))
    assert np.allclose(own.regret, built_in.regret)


class Locked(Hedge):
    def __init__(self, tree):
        super().__init__(tree)
        self.lock = threading.Lock()


class OnItsOwn(Summing):
    def next_strategy(self):
        weights = np.exp(self.total[1:])
        return np.append(1, weights / weights.sum())


@pytest.mark.parametrize("agent", [OnItsOwn, Locked])
def test_any_other_plays_the_start_once_sees_only_the_run_and_says_so(agent):
    start, made = [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6]], []
    run = lrl.train(game(MATRIX), lambda s: made.append(agent(s)) or made[-1], 1, start=start)
    assert np.allclose(run.average_strategies(), start)
    utilities = run.game.utilities([np.append(1, each) for each in start])
    assert np.allclose([each.total for each in made], utilities)
    weights = np.exp(utilities[0][1:])
    assert np.allclose(run.current_strategies()[0], weights / weights.sum())
    assert "plays its start in round 1" in run.summary()["reports"][0]["note"]


class Still(Summing):
    def next_strategy(self):
        return getattr(self, "point", self.set.center())

    def start_at(self, strategy):
        self.point = strategy


class Deaf(Still):
    def start_at(self, strategy):
        pass


def test_a_class_may_say_what_a_start_means_but_must_play_it():
    start = [[1, 0, 0], [0.5, 0.5, 0]]
    assert np.allclose(lrl.train(game(MATRIX), Still, 3, start=start).average_strategies(), start)
    with pytest.raises(lrl.InputError, match="is not the start"):
        lrl.Run(game(MATRIX), Deaf, start=start)
