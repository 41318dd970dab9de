"""Users' own rules and classes: they play, save and fail as the built-in ones do."""

import itertools
import math
import pickle
import re
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.rules.program import CompiledFunction
from lrl_agents.learners.registry import BUILT_IN, LEARNERS
from support import game, random_treeplex


class State(NamedTuple):
    regret: np.ndarray
    behavior: np.ndarray


@dataclass(frozen=True)
class CFRPlus(lrl.Rule):
    def init(self, tree):
        return State(regret=tree.zeros(), behavior=tree.uniform())

    def update(self, tree, state, utility):
        regret = np.maximum(state.regret + tree.advantages(state.behavior, utility), 0)
        return State(regret, tree.normalize(regret))


@dataclass(frozen=True)
class Hedge(lrl.Rule):
    eta: float = 1.0

    def init(self, tree):
        return {"total": tree.zeros(), "behavior": tree.softmax(tree.zeros())}

    def update(self, tree, state, utility):
        total = state["total"] + utility
        return {"total": total, "behavior": tree.softmax(self.eta * total)}


@dataclass
class Point:
    strategy: np.ndarray


@dataclass(frozen=True)
class Ascent(lrl.Rule):
    eta: float

    def init(self, tree):
        return Point(tree.center())

    def update(self, tree, state, utility):
        return Point(tree.project(state.strategy + self.eta * utility))


class Leader:
    def __init__(self, strategy_set, memory=1.0):
        self.set, self.memory, self.total = strategy_set, memory, np.zeros(strategy_set.dimension)

    def next_strategy(self):
        return self.set.best_response(self.total)

    def observe_utility(self, utility):
        self.total = self.memory * self.total + utility


@pytest.fixture(autouse=True)
def _registered():
    lrl.register("hedge", Hedge)
    lrl.register("leader", Leader)
    yield
    for name in LEARNERS.keys() - BUILT_IN:
        del LEARNERS[name]


@pytest.mark.parametrize("agent", [CFRPlus, CFRPlus(), lrl.on_numpy(CFRPlus)])
@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker"])
def test_a_rule_plays_as_its_built_in_twin(name, agent):
    ours, theirs = (lrl.train(game(name), each, 30) for each in (agent, "cfr+:average=0"))
    assert ours.compiled == ("NumPy" not in ours.agents[0])
    assert ours.regret == pytest.approx(theirs.regret, abs=1e-12)
    assert ours.current_policy().profile == pytest.approx(theirs.current_policy().profile)


@pytest.mark.parametrize("name", ["kuhn_poker", "cournot(firms=3)", "braess"])
def test_a_rule_plays_on_any_set_that_has_what_it_uses(name):
    ours, theirs = (
        lrl.train(game(name), each, 50) for each in (Ascent(0.3), "ogda:eta=0.3,optimistic=false")
    )
    assert ours.regret == pytest.approx(theirs.regret, abs=1e-5)
    assert ours.compiled


SETS = {
    "box": lambda: lrl.Box([-1, 2, 0], [1, 5, 1e-3]),
    "polytope": lambda: lrl.Polytope([[1, 2, 0]], [3], [[1, 1, 1]], [2], low=[-1, 0, 0]),
    "flows": lambda: game("braess").strategy_sets[0],
    "oracle": lambda: lrl.OracleSet(3, linear=lambda u: np.eye(3)[np.argmax(u)]),
}


@pytest.mark.parametrize("kind", SETS)
def test_a_rule_can_respond_best_on_any_set(kind):
    class Responder(lrl.Rule):
        def init(self, tree):
            return Point(tree.best_response(np.ones(tree.dimension)))

        def update(self, tree, state, utility):
            return Point(tree.best_response(utility))

    points = SETS[kind]()
    learner = lrl.make_learner(Responder, points)
    for utility in np.random.default_rng(0).normal(size=(5, points.dimension)):
        learner.observe_utility(utility)
        assert learner.next_strategy() == pytest.approx(points.best_response(utility))


@pytest.mark.parametrize("kind", ["box", "polytope", "flows"])
def test_the_compiled_check_of_a_strategy_is_the_sets_own(kind):
    standard, rng, verdicts = SETS[kind]().standard, np.random.default_rng(0), set()
    contains = standard.compiled(type(standard).contains, 1)
    corners = [standard.best_response(u) for u in rng.normal(size=(3, standard.dimension))]
    for size in [0, *np.logspace(-12, 0, 25), np.nan]:
        for corner in corners:
            point = corner + np.append(0, size * rng.normal(size=len(corner) - 1))
            verdicts.add(inside := bool(contains(point)))
            with nullcontext() if inside else pytest.raises(lrl.InputError):
                standard.checked("It", point)
    assert verdicts == {True, False}


def assigning(u):
    u[1:] = 2 * u[:-1]
    u[2:5] *= u[0] + 3
    u[[7, 3]] = [1, 2]
    u[u < 0] = -0.25
    return u


def through_slices(u):
    tail, inner = u[1:], u[2:][::2]
    inner += 1
    u *= 2
    return u * tail.sum() + inner.max()


@pytest.mark.parametrize(
    "idiom",
    [
        assigning,
        through_slices,
        lambda u: u * (game("kuhn_poker").treeplexes[0].at_parent(u > 0) + (u > 0)),
        lambda u: u * ((u > 0) + (u > -0.5)) + (u > 0).astype(float) + (u > 0.5),
        lambda u: u * ((u > 0) @ (u > -0.5)) + (u > 0).sum() + ((u > 0) ^ (u < 1).all()),
        lambda u: u * sum(np.linalg.norm(u * (u > 0), k) for k in (None, 0, 1, 3, np.inf)),
        lambda u: u * np.linalg.norm(u, -np.inf),
        lambda u: u.clip(min=0) + np.clip(u, a_min=-0.5, a_max=None) + u.clip(max=0.3),
        lambda u: np.exp2(u) + np.ones_like(u > 0, dtype=float) + (u > 0),
    ],
)
def test_a_compiled_idiom_means_what_it_does_in_numpy(idiom):
    utility = np.random.default_rng(0).normal(size=13)
    compiled = CompiledFunction(idiom, utility)
    assert compiled(utility.copy()) == pytest.approx(idiom(utility.copy()), abs=1e-13)


def test_a_rule_for_trees_says_so_on_a_box():
    with pytest.raises(lrl.InputError, match=r"test_rules.py, line.*CFRPlus needs a simplex"):
        lrl.Run("cournot", CFRPlus)


SPECS = [name for name in BUILT_IN if name not in ("uniform", "best-response")]
SPECS += ["lrl-oftrl:eta=0.5", "lrl-oftrl:eta=theory", "lrl-oftrl:optimistic=false", "ogda:eta=1"]
SPECS += ["omwu:eta=2,decay=0.5", "lrl-oftrl:eta=2,solver=prox-newton"]


@pytest.mark.parametrize("infosets", [5, 400])  # One entry at a time, and several.
@pytest.mark.parametrize("spec", SPECS)
def test_compiled_rules_follow_their_source_on_numpy(spec, infosets):
    rng = np.random.default_rng(infosets)
    swaps = spec.startswith("bm-")
    tree = lrl.Treeplex.simplex(3 + infosets // 40) if swaps else random_treeplex(rng, infosets)
    compiled, plain = lrl.make_learner(spec, tree), lrl.on_numpy(spec)(tree)
    for utility in rng.normal(size=(6, tree.dimension)):
        compiled.observe_utility(utility)
        plain.observe_utility(utility)
        assert compiled.next_strategy() == pytest.approx(plain.next_strategy(), abs=1e-9)
    assert np.abs(compiled.next_strategy() - tree.center()).max() > 1e-3


@pytest.mark.parametrize(
    ("spec", "twin"),
    [
        ("hedge:eta=3,average=2", "omwu:eta=3,optimistic=false,average=2"),
        ("Leader:memory=0.5", lambda each: Leader(each, 0.5)),
    ],
)
def test_a_registered_learner_works_wherever_a_spec_does(spec, twin):
    kuhn = game("kuhn_poker")
    expected = lrl.train(kuhn, twin, 20).nash_conv
    assert lrl.train(kuhn, spec, 20).nash_conv == pytest.approx(expected)
    comparison = lrl.compare(kuhn, [spec], 20, alternate=False, averaging="own")
    assert comparison.runs[spec].nash_conv == pytest.approx(expected)
    assert lrl.match(kuhn, [spec], 20).frozen[spec, spec].regret.sum() == pytest.approx(expected)
    assert lrl.Solver(kuhn, spec, alternate=False).run.advance(20).nash_conv == pytest.approx(
        expected
    )
    agent = lrl.Agent(kuhn, 0, spec, seed=0)
    assert agent.current_policy().table() == lrl.Run(kuhn, twin).current_policy().table()[:6]
    lrl.check_learner(spec.partition(":")[0])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: lrl.register("cfr+", Hedge), "built in"),
        (lambda: lrl.register("nash", Hedge), "built in"),
        (lambda: lrl.register("my rule", Hedge), "letters, digits"),
        (lambda: lrl.register("three", 3), "Register a Rule"),
        (lambda: lrl.Run("kuhn_poker", "hedge:etta=1"), "Did you mean 'eta'"),
        (lambda: lrl.Run("kuhn_poker", "hedgee"), "Did you mean 'hedge'"),
        (lambda: lrl.Run("kuhn_poker", "hedge:eta=fast"), "test_rules.py, line.*'fast'"),
        (
            lambda: lrl.register("up", Ascent) or lrl.Run("kuhn_poker", "up"),
            "needs a value for eta",
        ),
    ],
)
def test_mistakes_in_names_and_settings_are_named(action, message):
    with pytest.raises(lrl.InputError, match=message):
        action()


@pytest.mark.parametrize("agent", ["hedge:eta=3,average=1", Hedge(2.5)])
def test_a_rule_resumes_and_travels_bit_for_bit(agent, tmp_path):
    run = lrl.train(game("leduc_poker"), agent, 12, out=tmp_path)
    copies = lrl.load_run(tmp_path), pickle.loads(pickle.dumps(run))
    run.advance(9)
    for copy in copies:
        assert np.array_equal(copy.advance(9).average_strategies(), run.average_strategies())


def test_a_rule_that_had_no_name_resumes_once_it_has_one(tmp_path):
    run = lrl.train("kuhn_poker", CFRPlus, 12, out=tmp_path)
    with pytest.raises(lrl.InputError, match="register it first"):
        lrl.load_run(tmp_path).advance(1)
    lrl.register("mine", CFRPlus)
    assert np.array_equal(lrl.load_run(tmp_path).advance(5).regret, run.advance(5).regret)


def test_an_edited_rule_never_runs_stale_code_nor_resumes_in_silence(tmp_path):
    gain = [1.0]

    class Edited(Hedge):
        def update(self, tree, state, utility):
            return super().update(tree, state, gain[0] * utility)

    lrl.register("edited", Edited)
    first = lrl.train(game("kuhn_poker"), "edited", 10, out=tmp_path)
    gain[0] = 2.0
    second = lrl.train(game("kuhn_poker"), "edited", 10)
    assert second.regret == pytest.approx(lrl.train(game("kuhn_poker"), Hedge(2), 10).regret)
    assert second.regret != pytest.approx(first.regret)
    (change,) = lrl.load_run(tmp_path).advance(1).summary()["changes"]
    assert change["rounds"] == 10


def test_an_edit_to_a_constant_vector_is_noticed():
    def revision(share):
        def update(tree, state, utility):
            return State(state.regret + share * tree.uniform(), state.behavior)

        rule = type("Edited", (CFRPlus,), {"update": staticmethod(update)})
        return lrl.make_learner(rule, game("kuhn_poker").treeplexes[0]).revision

    assert revision(0.25) == revision(0.25) != revision(0.5)


def test_a_plain_average_keeps_equal_weights_however_the_rule_is_given():
    @dataclass(frozen=True)
    class Averaged(CFRPlus):
        average: float = 1.0

    lrl.register("averaged", Averaged)
    agents = ["averaged", Averaged(), "averaged:average=0", Averaged(0)]
    powers = [lrl.train(game("kuhn_poker(players=3)"), each, 300).cce_gap_power for each in agents]
    assert powers == [10, 10, 0, 0]


COUNTER, NOISE = itertools.count(1), np.random.default_rng(0)
MISTAKES = [
    ("two results", lambda tree, s, u: State(u / next(COUNTER), s.behavior)),
    ("two results", lambda tree, s, u: State(u + NOISE.permutation(13), s.behavior)),
    ("plain array", lambda tree, s, u: State(np.abs(u, out=tree.zeros()), s.behavior)),
    ("parity", lambda tree, s, u: State(u * (u[0] & 1), s.behavior)),
    ("np.where", lambda tree, s, u: u.__setitem__(u[0], 1)),
    ("cannot branch", lambda tree, s, u: s if u.sum() > 0 else None),
    ("cannot branch", lambda tree, s, u: State(max(u, 0), s.behavior)),
    ("np.sqrt", lambda tree, s, u: State(u / math.sqrt(u @ u), s.behavior)),
    ("np.cumsum", lambda tree, s, u: State(np.cumsum(u), s.behavior)),
    ("argmax", lambda tree, s, u: State(u * u.argmax(), s.behavior)),
    ("Python loop", lambda tree, s, u: State(u * sum(u), s.behavior)),
    ("np.where", lambda tree, s, u: State(u[u > 0], s.behavior)),
    ("outside a vector", lambda tree, s, u: State(u * u[13], s.behavior)),
    ("outside a vector", lambda tree, s, u: State(u[np.arange(13) + 10**9], s.behavior)),
    ("cannot be combined", lambda tree, s, u: State(u + np.ones(3), s.behavior)),
    ("vectors of shape", lambda tree, s, u: State(u, tree.normalize(u[1:]))),
    ("axis=0", lambda tree, s, u: State(tree.by_infoset(lambda x: x - x.sum(), u), s.behavior)),
    ("own arguments", lambda tree, s, u: State(tree.by_infoset(lambda x: x + u, u), s.behavior)),
    ("return a pair", lambda tree, s, u: State(tree.fold_up(lambda x: (x, x), u), s.behavior)),
    ("invalid value", lambda tree, s, u: State(u, np.sqrt(u - 9))),
    ("divide by zero", lambda tree, s, u: State(u, tree.normalize(1 / s.regret))),
]


@pytest.mark.parametrize(("message", "update"), MISTAKES)
def test_a_mistake_points_at_its_line(message, update):
    rule = type("Faulty", (CFRPlus,), {"update": staticmethod(update)})
    line = f"test_rules.py, line {update.__code__.co_firstlineno}: "
    with pytest.raises(lrl.InputError, match=re.escape(line) + f".*{message}"):
        lrl.train(game("kuhn_poker"), rule, 3)


@pytest.mark.parametrize(
    ("message", "update"),
    [
        ("return statement", lambda tree, s, u: None),
        ("the fields", lambda tree, s, u: (u, s.behavior, u)),
        (r"regret had the shape \(13,\)", lambda tree, s, u: State(u.sum(), s.behavior)),
        ("is not in", lambda tree, s, u: State(u, 2 * s.behavior)),
        ("is not in", lambda tree, s, u: State(u, tree.normalize(u + 0.1))),
    ],
)
@pytest.mark.parametrize("wrap", [lambda rule: rule, lrl.on_numpy])
def test_a_wrong_result_points_at_the_update(message, update, wrap):
    rule = type("Faulty", (CFRPlus,), {"update": staticmethod(update)})
    line = f"test_rules.py, line {update.__code__.co_firstlineno}: "
    with pytest.raises(lrl.InputError, match=re.escape(line) + f".*{message}"):
        lrl.train(game("kuhn_poker"), wrap(rule), 3)


def test_a_mistake_that_a_counter_sets_off_is_traced_to_its_line():
    class Late(lrl.Rule):
        def init(self, tree):
            return {"rounds": 0, "behavior": tree.uniform()}

        def update(self, tree, state, utility):
            scores = utility * np.sqrt(9.5 - state["rounds"])
            return {"rounds": state["rounds"] + 1, "behavior": tree.softmax(scores)}

    with pytest.raises(lrl.InputError, match=f"line {Late.update.__code__.co_firstlineno + 1}: "):
        lrl.train("kuhn_poker", Late, 20)
    # Outside a run nobody undoes the round, so the learner must keep its own earlier state.
    alone = lrl.make_learner(Late, tree := game("kuhn_poker").treeplexes[0])
    for _ in range(10):
        alone.observe_utility(tree.uniform())
    with pytest.raises(lrl.InputError, match=f"line {Late.update.__code__.co_firstlineno + 1}: "):
        alone.observe_utility(tree.uniform())
    assert alone.rule_state["rounds"] == 10


def test_a_late_mistake_is_traced_too_and_the_rounds_before_it_are_kept():
    class Overflowing(CFRPlus):
        def update(self, tree, state, utility):
            regret = 1e10 * (state.regret + 1)
            return State(regret, tree.normalize(regret))

    run, line = lrl.Run("kuhn_poker", Overflowing), Overflowing.update.__code__.co_firstlineno + 1
    with pytest.raises(lrl.InputError, match=f"line {line}: NumPy met overflow"):
        run.advance(100)
    assert run.rounds == 30
    assert np.isfinite(run.regret).all()


@pytest.mark.parametrize(
    ("first", "message"),
    [
        (lambda tree: tree.zeros(), "must return a NamedTuple"),
        (lambda tree: State("none", tree.uniform()), "its regret is 'none'"),
        (lambda tree: {"regret": tree.zeros()}, "must say what to play"),
        (lambda tree: Point(tree.zeros()), "first strategy"),
    ],
)
def test_a_bad_first_state_is_named(first, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.Run("kuhn_poker", type("Faulty", (CFRPlus,), {"init": staticmethod(first)}))


@pytest.mark.parametrize("spec", ["lrl-oftrl", "omwu", "ogda", "cmwu", "bm-oftrl", "bm-mwu"])
def test_every_adaptive_learner_reports_its_step(spec):
    assert lrl.train(game("shapley_variant"), spec, 20).summary()["reports"][0]["eta"] > 0
