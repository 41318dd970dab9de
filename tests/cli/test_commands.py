import json
import os
import signal
import subprocess
import sys
import time

import pytest

import lrl_agents as lrl
from lrl_agents.play.saving import load_run
from support import ROOT


def test_info(cli):
    assert "2 players, zero-sum" in cli("info", "kuhn_poker").out
    facts = json.loads(cli("info", "kuhn_poker(players=3)", "--json").out)
    assert (facts["infosets"], facts["sequences"]) == ([16] * 3, [33] * 3)


def test_train_prints_json_with_the_python_names(cli):
    result = cli(
        "train", "kuhn_poker", "--agent", "cfr+", "--agent", "omwu", "--rounds", "1e2", "--json"
    )
    printed, run = json.loads(result.out), lrl.train("kuhn_poker", ["cfr+", "omwu"], 100)
    for key in ("rounds", "regret", "cce_gap", "nash_conv", "values", "mean_payoff"):
        assert printed[key] == pytest.approx(getattr(run, key))


def test_train_writes_the_history_and_a_plot(cli, tmp_path):
    assert cli("train", "kuhn_poker", "--until", 0.01, "--out", tmp_path).status == 0
    assert (tmp_path / "history.csv").read_text().startswith("rounds,seconds,regret_0,regret_1")
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_the_summary_warns_where_numbers_could_mislead(cli):
    general = cli("train", "kuhn_poker(players=3)", "--agent", "cmwu", "--rounds", 10).out
    assert "need not go to zero" in general
    assert "subsequence" in general
    assert "Exploitability" not in general
    assert "CCE gap" not in cli("train", "kuhn_poker", "--alternate", "--rounds", 10).out


def test_compare_match_and_solve(cli):
    assert "dcfr (alternating)" in cli("compare", "kuhn_poker", "--rounds", 10).out
    match = json.loads(
        cli("match", "kuhn_poker", "--agent", "nash", "--agent", "cfr", "--json").out
    )
    assert match["frozen"][0]["payoffs"] == pytest.approx([-1 / 18, 1 / 18])
    solved = cli("solve", "kuhn_poker").out
    assert "-0.0555556" in solved
    assert "Pass: 0.667  Bet: 0.333" in solved


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "kuhn_pocker"],
        ["train", "kuhn_poker", "--agent", "cfr++"],
        ["train", "kuhn_poker", "--agent", "lrl-oftrl:eta=0"],
        ["train", "kuhn_poker", "--until", "-1"],
        ["train", "kuhn_poker(players=0)"],
        ["info", "chess"],
        ["info", "negotiation"],
        ["solve", "matrix_pd"],
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, arguments):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert err.startswith("Error: ")
    assert err.count("\n") == 1


def test_until_alone_goes_past_the_default_rounds_and_a_shortfall_is_said(cli):
    command = ["train", "kuhn_poker", "--agent", "cfr", "--until", 1e-3, "--json"]
    reached, short = cli(*command), cli(*command, "--rounds", 100)
    assert json.loads(reached.out)["rounds"] > 10_000
    assert json.loads(reached.out)["exploitability"] <= 1e-3
    assert reached.err == ""
    assert "short of --until 0.001: after 100 rounds" in short.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_reports_what_was_reached(tmp_path, number):
    command = [sys.executable, "-m", "lrl_agents", "train", "kuhn_poker", "--rounds", "1e12"]
    with subprocess.Popen(
        [*command, "--json", "--out", tmp_path], stdout=subprocess.PIPE
    ) as process:
        while not (tmp_path / "run.json").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        out, _ = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert load_run(tmp_path).rounds == json.loads(out)["rounds"] > 0


@pytest.mark.parametrize("option", ["--rounds", "--max-nodes", "--threads"])
@pytest.mark.parametrize("count", ["1e19", "9" * 400, "inf"])
def test_a_count_past_the_limit_is_refused_with_the_limit(cli, option, count):
    status, _, err = cli("train", "kuhn_poker", option, count)
    assert status == 2
    assert "at most 4,611,686,018,427,387,903" in err


INTERRUPTING = """
import signal, sys

class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as interrupt:  # As an extension module does.
                raise ImportError("initialization failed") from interrupt

sys.meta_path.insert(0, Finder())
"""


@pytest.mark.parametrize("module", ["numpy", "typer", "scipy"])
@pytest.mark.parametrize("as_module", [False, True])
def test_ctrl_c_during_an_import_gets_one_line(as_module, module, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTING.format(module=module))
    (script := tmp_path / "lrl").write_text("from lrl_agents.cli.app import main\nmain()")
    result = subprocess.run(
        [sys.executable, *(["-m", "lrl_agents"] if as_module else [script]), "solve", "kuhn_poker"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.splitlines()[-1:]) == (130, ["Interrupted."])
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("command", "file"), [("compare", "history.csv"), ("match", "match.csv")])
def test_a_closed_pipe_does_not_cost_the_files(command, file, tmp_path):
    arguments = [command, "kuhn_poker", "--rounds", "5", "--agent", "cfr", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-um", "lrl_agents", *arguments], stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert (tmp_path / file).exists()


def test_solve_says_when_its_answer_is_approximate(cli):
    assert "an equilibrium" in cli("solve", "kuhn_poker").out
    assert "an approximate equilibrium" in cli("solve", "leduc(ranks=9)", "--until", 0.01).out
