"""`compare` and `match` keep what was finished, after a failure and after Ctrl-C."""

import json
import os
import signal

import numpy as np
import pytest

import lrl_agents as lrl
from support import game


class Tiring:
    def __init__(self, strategy_set):
        self.next_strategy, self.seen = strategy_set.center, 0

    def observe_utility(self, utility):
        self.seen += 1
        if self.seen == 7:
            raise ZeroDivisionError


def interrupt_at(label):
    def interrupt(run):
        if " vs ".join(run.agents) == label and run.rounds == 5:
            raise KeyboardInterrupt

    return interrupt


def test_one_agent_that_fails_does_not_end_a_comparison(tmp_path, caplog):
    comparison = lrl.compare(game("kuhn_poker"), [Tiring, "omwu"], 20, alternate=False)
    failed, finished = comparison.rows()
    assert (failed["rounds"], finished["rounds"], finished["error"]) == (7, 20, None)
    assert f"ZeroDivisionError() at {__file__}:" in failed["error"]
    assert list(comparison.failures) == ["Tiring"]
    assert "Tiring failed" in caplog.text
    comparison.save(tmp_path)


def test_a_seating_that_fails_does_not_end_a_match(tmp_path):
    result = lrl.match(game("kuhn_poker"), [Tiring, "cfr", "omwu"], 20)
    assert result.rows() == lrl.match(game("kuhn_poker"), ["cfr", "omwu"], 20).rows()
    assert len(result.failures) == 5
    result.save(tmp_path)


@pytest.mark.parametrize("experiment", [lrl.compare, lrl.match])
def test_an_experiment_in_which_everything_fails_raises(experiment):
    with pytest.raises(ZeroDivisionError):
        experiment(game("kuhn_poker"), [Tiring], 20)


def test_ctrl_c_hands_over_what_was_finished():
    kuhn, agents = game("kuhn_poker"), ["omwu", "ogda"]
    with pytest.raises(KeyboardInterrupt) as caught:
        lrl.compare(kuhn, agents, 20, alternate=False, on_progress=interrupt_at("ogda vs ogda"))
    assert [row["rounds"] for row in caught.value.comparison.rows()] == [20, 5]
    with pytest.raises(KeyboardInterrupt) as caught:
        lrl.match(kuhn, agents, 20, on_progress=interrupt_at("ogda vs omwu"))
    part, whole = caught.value.match, lrl.match(kuhn, agents, 20)
    assert list(part.frozen) == [("omwu", "omwu"), ("omwu", "ogda"), ("ogda", "ogda")]
    for seating, pairing in part.frozen.items():
        assert np.array_equal(pairing.payoffs, whole.frozen[seating].payoffs)


def test_ctrl_c_brings_the_rounds_that_workers_have_played(tmp_path):
    parent = os.getpid()

    def interrupting(run):
        if run.rounds >= 100 and not (tmp_path / "sent").exists():
            (tmp_path / "sent").touch()
            os.kill(parent, signal.SIGUSR1)
        return 0

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            lrl.compare(
                "kuhn_poker", ["cfr+"], 10**12, alternate=True, track=interrupting, workers=2
            )
    finally:
        signal.signal(signal.SIGUSR1, before)
    (row,) = (comparison := caught.value.comparison).rows()
    assert (row["rounds"] >= 100, row["error"]) == (True, None)
    whole = lrl.train("kuhn_poker", "cfr+", row["rounds"], alternate=True, averaging="best")
    assert row["nash_conv"] == whole.nash_conv
    assert "unfinished" in comparison.latex()


@pytest.mark.parametrize(("error", "expected"), [(KeyboardInterrupt, 130), (ArithmeticError, 1)])
@pytest.mark.parametrize(("command", "table"), [("compare", "history"), ("match", "match")])
def test_the_commands_print_and_write_what_was_finished(
    cli, command, table, error, expected, tmp_path, monkeypatch
):
    def advance(run, rounds, advance=lrl.Run.advance, **options):
        if "ogda" in run.agents:
            raise error
        return advance(run, rounds, **options)

    monkeypatch.setattr(lrl.Run, "advance", advance)
    arguments = [command, "kuhn_poker", "--agent", "omwu", "--agent", "ogda", "--rounds", 20]
    status, out, _ = cli(*arguments, "--out", tmp_path)
    assert status == expected
    assert "omwu" in out
    assert ("Failed: " in out) == (expected == 1)
    assert "omwu" in (tmp_path / f"{table}.csv").read_text()
    assert json.loads(cli(*arguments, "--json").out)
