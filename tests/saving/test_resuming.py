import json
from functools import partial

import numpy as np
import pyspiel
import pytest
from open_spiel.python.policy import UniformRandomPolicy

import lrl_agents as lrl
from lrl_agents._runtime import callback
from lrl_agents.games.catalog import NAMED_GAMES
from lrl_agents.learners.cfr import CFR
from lrl_agents.learners.registry import LEARNERS, parameters
from lrl_agents.measures import trackers
from lrl_agents.play.run import Goal
from lrl_agents.play.saving import load_run
from lrl_agents.sets import treeplex
from support import FictitiousPlay, game

MATRIX = lrl.normal_form_game(np.random.default_rng(0).normal(size=(2, 3, 4)))
EFG = """EFG 2 R "Entry" { "A" "B" } ""
p "" 1 1 "first" { "=in" "out" } 0
p "" 2 1 "reply" { "fight" "yield" } 0
p "" 1 2 "again" { "stay" "flee" } 0
t "" 1 "" { -2 2 }
t "" 2 "" { -1 1 }
t "" 3 "" { 3 -3 }
t "" 4 "" { 0 0 }
"""


def named_factory(strategy_set):
    learner = lrl.make_learner("cfr:alpha=2", strategy_set)
    learner.name = "cfr"
    return learner


def assert_identical(run, other):
    np.testing.assert_equal(run.state.snapshot(), other.state.snapshot())
    assert_same_record(run, other)


def assert_same_record(run, other):
    history = other.history
    np.testing.assert_equal(dict(run.history) | {"seconds": 0}, dict(history) | {"seconds": 0})
    np.testing.assert_equal(run.summary() | {"seconds": 0}, other.summary() | {"seconds": 0})


def assert_resumes(new_run, folder, longest=1000, **load_options):
    """Pause at round 0, at a recorded round, and twice between such rounds."""
    run = new_run()
    for rounds in (0, 10, 27, longest):
        run.advance(rounds).save(folder)
        run = load_run(folder, **load_options)
    assert_identical(run.advance(63), new_run().advance(longest + 100))
    return run


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("agent", [*LEARNERS, "lrl-oftrl:eta=0.3", "omwu:eta=0.5,decay=0.5"])
def test_resuming_is_bit_identical(agent, alternate, tmp_path):
    options = {"alternate": alternate, "track": ["path_length"]}
    assert_resumes(partial(lrl.Run, MATRIX, [agent, "cfr"], **options), tmp_path / "matrix")
    if not agent.startswith("bm-"):  # These play only normal-form games.
        assert_resumes(partial(lrl.Run, game("kuhn_poker"), agent, **options), tmp_path / "tree")


@pytest.mark.parametrize("agent", ["lrl-oftrl", "lrl-oftrl:eta=theory", "ogda", "uniform"])
@pytest.mark.parametrize("name", NAMED_GAMES)
def test_built_in_games_resume_bit_identically(name, agent, tmp_path):
    compiled = game(name.replace("holdem", "holdem(board=KsQd7h7c3s,pot=10,stack=1)"))
    loaded = assert_resumes(partial(lrl.Run, compiled, agent), tmp_path, longest=20)
    assert (loaded.game.name, loaded.game.player_names) == (compiled.name, compiled.player_names)


@pytest.mark.parametrize("agent", LEARNERS)
def test_every_parameter_is_saved(agent, tmp_path):
    lrl.Run(MATRIX, agent).save(tmp_path)
    saved = json.loads((tmp_path / "run.json").read_text())["agents"][0]["settings"]
    unused = {"tolerance"} if saved.get("eta") == "auto" else set()
    unused |= {"gamma", "prediction", "negative" if "beta" in saved else "beta"}  # See below.
    assert parameters(agent).keys() - unused <= saved.keys()


def test_the_keys_that_cfr_can_do_without_are_saved_when_given(tmp_path):
    agent = "pdcfr+:beta=0.5,gamma=3,prediction=regret"
    assert_resumes(partial(lrl.Run, game("kuhn_poker"), agent), tmp_path)
    saved = lrl.Run(MATRIX, agent).settings[0]
    assert (saved["beta"], saved["average"], saved["prediction"]) == (0.5, 3, "regret")


@pytest.mark.parametrize(
    "agent", ["nash", named_factory, UniformRandomPolicy(pyspiel.load_game("kuhn_poker"))]
)
def test_policies_and_factories_of_built_in_learners_resume(agent, tmp_path):
    assert_resumes(partial(lrl.Run, game("kuhn_poker"), ["cfr+", agent]), tmp_path)


def test_a_pause_does_not_move_the_round_at_which_until_stops():
    whole = lrl.train("kuhn_poker", "cfr+", until=1e-3)
    for pause in range(whole.rounds - 60, whole.rounds + 1, 6):
        paused = lrl.train("kuhn_poker", "cfr+", pause)
        assert paused.advance(10**6, until=1e-3).rounds == whole.rounds


def test_later_defaults_do_not_reach_a_saved_run(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(trackers.JointPlay, "cells", staticmethod(lambda game: trackers.MAX_CELLS))
        run = lrl.train(MATRIX, "dcfr", 20, out=tmp_path)
    monkeypatch.setitem(LEARNERS, "dcfr", partial(CFR, alpha=9.0, optimistic=True))
    loaded = load_run(tmp_path)
    assert loaded.tracked == ["swap_regret"] != lrl.Run(MATRIX).tracked
    assert_identical(loaded.advance(20), run.advance(20))


def test_a_save_does_not_depend_on_the_kernels_layout(tmp_path, monkeypatch):
    run = lrl.train("leduc_poker", ["lrl-oftrl", "pcfr+"], 12, out=tmp_path)

    class Reversing:
        """NumPy, except that infosets of one kind are sorted the other way round."""

        def __getattr__(self, name):
            return getattr(np, name)

        def argsort(self, values, kind):
            return np.lexsort((-np.arange(len(values)), values))

    monkeypatch.setattr(treeplex, "np", Reversing())
    loaded = load_run(tmp_path)
    assert not np.array_equal(loaded.game.declared_order, run.game.declared_order)
    assert loaded.current_policy().table() == run.current_policy().table()
    assert loaded.advance(3).regret == pytest.approx(run.advance(3).regret, rel=1e-6)
    against = lrl.train(loaded.game, f"saved:path={tmp_path}", 1)
    assert against.nash_conv == pytest.approx(load_run(tmp_path).nash_conv)


class Greedy(FictitiousPlay):
    average_power = 1.0


def test_a_python_learner_opens_but_does_not_resume(tmp_path):
    run = lrl.train("kuhn_poker", [Greedy, "cfr"], 15, out=tmp_path / "first")
    load_run(tmp_path / "first").save(tmp_path / "copy")
    loaded = load_run(tmp_path / "copy")
    assert_same_record(loaded, run)
    assert loaded.current_policy().table() == run.current_policy().table()
    with pytest.raises(lrl.InputError, match="not resumed, because of Greedy"):
        loaded.advance(1)


def test_a_learner_that_this_version_lacks_still_opens(tmp_path, monkeypatch):
    run = lrl.train("kuhn_poker", "omwu", 15, out=tmp_path)
    monkeypatch.delitem(LEARNERS, "omwu")
    assert_same_record(load_run(tmp_path), run)
    with pytest.raises(lrl.InputError, match="Unknown agent 'omwu'"):
        load_run(tmp_path).advance(1)


def assert_playable(run):
    policy = run.average_policy()
    state = policy.game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    expected = policy.table()[0]["probabilities"]
    assert list(policy.action_probabilities(state, 0).values()) == expected


def test_a_gambit_run_outlives_its_file(tmp_path):
    (source := tmp_path / "entry.efg").write_text(EFG)
    compiled = lrl.load_game(source)
    source.unlink()
    assert_playable(assert_resumes(partial(lrl.Run, compiled, "cfr+"), tmp_path / "run"))


MATRIX_SOURCES = [
    lambda: MATRIX,
    lambda: pyspiel.create_matrix_game([[1, 0], [0, 2]], [[0, 1], [3, 0]]),
    lambda: pyspiel.create_matrix_game(
        "matrix_mp", "Not pennies", ["a", "b"], ["c", "d"], [[1, 0], [0, 2]], [[0, 1], [3, 0]]
    ),
]
TREE_SOURCES = [
    lambda: lrl.load_game("goofspiel(num_cards=4,points_order=descending)", add_recall=True),
    lambda: "python_kuhn_poker",
]


@pytest.mark.parametrize("source", MATRIX_SOURCES + TREE_SOURCES)
def test_games_of_every_origin_come_back(source, tmp_path):
    run = lrl.train(source(), "cfr", 9, out=tmp_path)
    loaded = load_run(tmp_path)
    assert loaded.average_policy().table() == run.average_policy().table()
    assert_identical(loaded.advance(9), run.advance(9))


@pytest.mark.parametrize("source", MATRIX_SOURCES + TREE_SOURCES)
def test_a_loaded_game_has_its_openspiel_form(source, tmp_path):
    run = lrl.train(source(), "cfr", 9, out=tmp_path)
    loaded = load_run(tmp_path)
    assert_playable(loaded)
    walked_again = lrl.load_game(loaded.game.openspiel.game, add_recall=True)
    assert walked_again.fingerprint == run.game.fingerprint


def test_only_openspiel_states_need_a_source_that_is_gone(tmp_path):
    source = pyspiel.load_efg_game(EFG)
    loaded = assert_resumes(partial(lrl.Run, source, "cfr"), tmp_path)
    assert loaded.average_policy().table()[0]["actions"] == ["=in", "out"]
    with pytest.raises(lrl.InputError, match="pass the game itself"):
        assert_playable(loaded)
    assert_playable(load_run(tmp_path, game=source))


class Chase(lrl.Game):
    """A game of Python callbacks that has no policies."""

    def __init__(self, speed):
        super().__init__("chase", [lrl.Treeplex.simplex(2)] * 2)
        self.speed = speed

    def bind_gradients(self, strategies, utilities, players):
        def write():
            utilities[:] = np.array([0, 1, 2, 0, -self.speed, -1]) * np.roll(strategies, 3)

        return [callback(write)]


def test_a_game_of_callbacks_must_be_passed_again(tmp_path):
    run = assert_resumes(partial(lrl.Run, Chase(2), "cfr"), tmp_path, game=Chase(2))
    with pytest.raises(lrl.InputError, match="pass the game itself"):
        load_run(tmp_path)
    with pytest.raises(lrl.InputError, match="different game"):
        load_run(tmp_path, game=Chase(3))
    run.save(tmp_path)
    exported = json.loads((tmp_path / "policy.json").read_text())["average"]
    np.testing.assert_equal(exported, [list(each) for each in run.average_strategies()])
    frozen = partial(lrl.Run, Chase(2), f"saved:path={tmp_path}")
    replayed = assert_resumes(frozen, tmp_path / "frozen", game=Chase(2))
    np.testing.assert_equal(replayed.current_strategies(), run.average_strategies())


def test_the_saved_agent_plays_the_saved_policy_and_outlives_it(tmp_path):
    source = lrl.train("kuhn_poker", "cfr", 30, out=tmp_path / "a, b")
    spec = f"saved:path={tmp_path / 'a, b'}"
    assert lrl.train("kuhn_poker", spec, 3).nash_conv == pytest.approx(source.nash_conv)
    current = lrl.train("kuhn_poker", f"{spec},policy=current", 3)
    assert current.nash_conv == pytest.approx(source.current_nash_conv)
    with pytest.raises(lrl.InputError, match="different game"):
        lrl.Run("leduc_poker", spec)
    run = lrl.train("kuhn_poker", ["cfr+", spec], 10, out=tmp_path / "against")
    (tmp_path / "a, b" / "run.json").unlink()
    assert_identical(load_run(tmp_path / "against").advance(10), run.advance(10))


def test_resume_goes_to_the_goal_and_show_prints_the_strategy(cli, tmp_path):
    run = lrl.train("kuhn_poker", "cfr+", 40)
    run.goal = Goal(100)
    run.save(tmp_path)
    resumed = json.loads(cli("resume", tmp_path, "--json").out)
    assert resumed["regret"] == run.advance(60).regret.tolist()
    assert "already finished" in cli("resume", tmp_path).err
    assert "pass --rounds 150" in cli("resume", tmp_path, "--rounds", 50).err
    assert cli("resume", tmp_path, "--rounds", 130).status == 0
    (tmp_path / "regret.png").unlink()
    shown = json.loads(cli("show", tmp_path, "--json").out)
    assert shown["policy"] == run.advance(30).average_policy().table()
    assert shown["policy"] == json.loads((tmp_path / "policy.json").read_text())["average"]
    assert (tmp_path / "regret.png").exists()


def test_names_stay_plain_text(cli, tmp_path):
    names = [["\x1b[2Jx", "[red]$\\y$"], ["é", "=1+1"]]
    hostile = lrl.normal_form_game(np.ones((2, 2, 2)), name="$\\nope$\x1b[0m", action_names=names)
    lrl.train(hostile, "cfr", 5, out=tmp_path)
    status, out, _ = cli("show", tmp_path)
    assert status == 0
    assert "\x1b" not in out
    assert "[red]$\\y$" in out
    rows = json.loads((tmp_path / "policy.json").read_text(encoding="utf-8"))["average"]
    assert [row["actions"] for row in rows] == names
