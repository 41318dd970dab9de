"""Other threads see a run only between two rounds."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.play import engine
from support import game


class Enough(Exception):
    pass


@pytest.mark.parametrize("alternate", [False, True])
def test_readers_saves_and_copies_see_whole_rounds(alternate, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "SECONDS_PER_STRETCH", 0.002)
    run, finished = lrl.Run(game("kuhn_poker"), alternate=alternate), threading.Event()

    def stop_when_finished(run):
        if finished.is_set():
            raise Enough

    seen = []
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(run.advance, 10**12, on_progress=stop_when_finished)
        try:
            while len({each["rounds"] for each in seen}) < 12:
                run.save(tmp_path)
                twins = copy.deepcopy(run), lrl.load_run(tmp_path)
                seen += [run.summary(), *(twin.advance(3).summary() for twin in twins)]
                seen.append({name: column[-1] for name, column in twins[0].history.items()})
        finally:
            finished.set()
        assert isinstance(playing.exception(), Enough)
    alone = lrl.Run(game("kuhn_poker"), alternate=alternate)
    for each in sorted(seen, key=lambda each: each["rounds"]):
        alone.advance(each["rounds"] - alone.rounds)
        for name in ("regret", "nash_conv", "current_nash_conv", "mean_payoff"):
            np.testing.assert_equal(each[name], getattr(alone, name))


def test_no_member_answers_in_the_middle_of_a_round():
    inside, go_on = threading.Event(), threading.Event()

    class Pausing:
        def __init__(self, strategy_set):
            self.next_strategy = strategy_set.center

        def observe_utility(self, utility):
            inside.set()
            go_on.wait()

    run = lrl.Run(game("matrix_rps"), [Pausing, "cfr"], track=["path_length"])
    fixed = {"agents", "tracked", "gap_name"}
    names = [name for name in vars(lrl.Run.__base__) if name[0] != "_" and name not in fixed]

    def read(name):
        value = getattr(run, name)
        _ = value() if callable(value) else value
        return go_on.is_set()

    with ThreadPoolExecutor(len(names) + 1) as pool:
        pool.submit(run.advance, 1)
        inside.wait()
        threading.Timer(0.1, go_on.set).start()
        assert all(pool.map(read, names))
    assert len(names) > 20


def test_two_threads_that_advance_one_run_take_turns():
    run = lrl.Run(game("kuhn_poker"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run.advance, [5000, 1, 3000, 999] * 3))
    whole = lrl.train(game("kuhn_poker"), rounds=27_000)
    np.testing.assert_equal(run.state.snapshot(), whole.state.snapshot())
    np.testing.assert_equal(run.history["regret"], whole.history["regret"])


def test_on_progress_may_read_through_another_thread_but_not_advance():
    run, seen = lrl.Run(game("kuhn_poker")), []
    with ThreadPoolExecutor(1) as pool:
        run.advance(3, on_progress=lambda run: seen.append(pool.submit(run.summary).result(30)))
    assert [each["rounds"] for each in seen] == [1, 2, 3]
    with pytest.raises(lrl.LrlError, match="within its own advance"):
        run.advance(5, on_progress=lambda run: run.advance(1))
    assert run.advance(1).rounds == 5
