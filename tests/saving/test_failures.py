"""A failure loses nothing but the round in which it happens."""

import itertools
import json
import pickle

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.play import undoing
from lrl_agents.play.loop import Loop


class Fuse:
    """Matching pennies with a bias, whose gradient fails from its call number `calls` on."""

    def __init__(self, calls=np.inf, lasting=True):
        self.calls, self.lasting = calls, lasting
        self.game = lrl.ConvexGame([lrl.Box(0, 1), lrl.Box(0, 1)], self.gradient)

    def gradient(self, player, x):
        self.calls -= 1
        if self.calls == 0 or (self.lasting and self.calls < 0):
            raise ZeroDivisionError("The fuse blew.")
        return (x[1] - 0.3, 0.6 - x[0])[player]


def assert_same(run, other):
    np.testing.assert_equal(run.state.snapshot(), other.state.snapshot())
    np.testing.assert_equal(dict(run.history, seconds=0), dict(other.history, seconds=0))


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("calls", range(300, 312))
def test_a_game_that_breaks_for_good_leaves_a_save_that_resumes(calls, alternate, tmp_path):
    fuse = Fuse()
    run = lrl.Run(fuse.game, "ogda", alternate=alternate)
    run.save(tmp_path)
    fuse.calls = calls
    with pytest.raises(ZeroDivisionError, match="fuse"):
        run.advance(1000, out=tmp_path)
    loaded = lrl.load_run(tmp_path, game=Fuse().game)
    whole = lrl.train(Fuse().game, "ogda", run.rounds, alternate=alternate)
    assert loaded.rounds == run.rounds > 20
    np.testing.assert_equal(loaded.regret, whole.regret)
    assert np.isnan(loaded.current_nash_conv)
    assert_same(loaded.advance(30), whole.advance(30))


@pytest.mark.parametrize("calls", range(300, 308))
def test_train_hands_over_the_run_which_can_go_on(calls):
    with pytest.raises(ZeroDivisionError) as caught:
        lrl.train(Fuse(calls, lasting=False).game, rounds=1000, alternate=True)
    run = caught.value.run
    assert run.rounds > 20
    assert_same(run.advance(99 - run.rounds), lrl.train(Fuse().game, rounds=99, alternate=True))
    assert "`run`" in caught.value.__notes__[-1]
    sent = pickle.loads(pickle.dumps(caught.value))  # The game itself cannot be pickled.
    assert (sent.args, sent.__notes__) == (caught.value.args, caught.value.__notes__)


@pytest.mark.parametrize("backup_seconds", [0.0, 1e9])
@pytest.mark.parametrize("alternate", [False, True])
def test_a_compiled_round_that_fails_is_undone(alternate, backup_seconds, tmp_path, monkeypatch):
    monkeypatch.setattr(undoing, "_SECONDS_PER_BACKUP", backup_seconds)
    # The second player's sum overflows, so that under alternation the first has moved by then.
    game = lrl.normal_form_game([[[1, 1], [0, 0]], [[1e306, -1e306], [1e306, -1e306]]])
    agents = ["cfr", "best-response"] if not alternate else ["cfr", "omwu:eta=1e-306"]
    with pytest.raises(lrl.InputError, match="not finite") as caught:
        lrl.train(game, agents, 1000, alternate=alternate, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    assert loaded.rounds == caught.value.run.rounds > 50
    whole = lrl.train(game, agents, loaded.rounds, alternate=alternate)
    assert_same(loaded, whole)
    with pytest.raises(lrl.InputError, match="not finite"):
        whole.advance(1)


class Tiring:
    def __init__(self, strategy_set):
        self.next_strategy, self.seen = strategy_set.center, 0

    def observe_utility(self, utility):
        self.seen += 1
        if self.seen == 40:
            raise ZeroDivisionError


@pytest.mark.parametrize(("alternate", "rounds"), [(False, 40), (True, 39)])
def test_a_python_learner_that_fails_leaves_its_record(alternate, rounds, tmp_path):
    with pytest.raises(ZeroDivisionError):
        lrl.train("kuhn_poker", [Tiring, "cfr"], alternate=alternate, out=tmp_path)
    loaded = lrl.load_run(tmp_path)
    twin = lrl.train("kuhn_poker", ["uniform", "cfr"], rounds, alternate=alternate)
    assert loaded.rounds == rounds
    assert loaded.regret == pytest.approx(twin.regret)
    assert loaded.nash_conv == pytest.approx(twin.nash_conv)


def test_train_shows_its_progress_at_every_recorded_round_and_the_last():
    shown = []
    lrl.train(
        "kuhn_poker", rounds=25, record_every=10, on_progress=lambda run: shown.append(run.rounds)
    )
    assert {10, 20} <= set(shown)
    assert shown[-1] == 25


def test_an_error_in_on_progress_is_saved_too(tmp_path):
    with pytest.raises(ZeroDivisionError):
        lrl.Run("kuhn_poker").advance(
            99, out=tmp_path, on_progress=lambda run: 1 / (run.rounds - 7)
        )
    assert lrl.load_run(tmp_path).rounds == 7


@pytest.mark.parametrize("saved", [False, True])
def test_the_command_reports_the_rounds_before_a_failure(cli, saved, tmp_path, monkeypatch):
    def play(loop, rounds, play=Loop.play):
        if next(calls) > 12:
            raise lrl.ConvergenceError("No step.")
        play(loop, rounds)

    calls = itertools.count()
    monkeypatch.setattr(Loop, "compiled", property(lambda _: False, lambda *_: None), raising=False)
    monkeypatch.setattr(Loop, "play", play)
    status, out, err = cli("train", "kuhn_poker", "--json", *["--out", tmp_path] * saved)
    assert (status, json.loads(out)["rounds"]) == (1, 13)
    assert "No step. The run stopped with 13 rounds" in err
    assert not saved or lrl.load_run(tmp_path).rounds == 13
