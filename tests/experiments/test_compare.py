import csv
import json
import shutil
import statistics
import subprocess
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import lrl_agents as lrl
from lrl_agents._support.state import Memory
from lrl_agents.experiments.suites import titles_of
from lrl_agents.learners.registry import BUILT_IN
from support import SHERIFF, game

KUHN, MATRIX = "kuhn_poker", "random_normal_form(actions=4,seed=2)"


class Wrapped:
    def __init__(self, strategy_set, eta="auto"):
        self.inner = lrl.make_learner(f"omwu:eta={eta}", strategy_set)

    def next_strategy(self):
        return self.inner.next_strategy()

    def observe_utility(self, utility):
        self.inner.observe_utility(utility)


@dataclass(frozen=True)
class Matching(lrl.Rule):
    keep: float = 1.0
    average: float = 0.0

    def init(self, tree):
        return {"regret": tree.zeros(), "behavior": tree.uniform()}

    def update(self, tree, state, utility):
        regret = self.keep * state["regret"] + tree.advantages(state["behavior"], utility)
        regret = np.maximum(regret, 0)
        return {"regret": regret, "behavior": tree.normalize(regret)}


def first_value(run):
    return run.values[0]


def timeless(rows):
    return [row | {"seconds": None, "cpu_seconds": None} for row in rows]


def texts(artist):
    return [text.get_text() for text in artist.get_texts()]


@pytest.mark.parametrize(
    ("built_in", "own"),
    [
        ("omwu", Wrapped),
        ("omwu:eta=2", lambda strategy_set: Wrapped(strategy_set, 2)),
        ("cfr+", Matching),
        ("cfr+", Matching(average=3)),  # Its average is then on offer to both.
    ],
)
def test_the_same_play_gets_the_same_results_however_it_is_written(built_in, own):
    comparison = lrl.compare([KUHN, MATRIX], {"Theirs": built_in, "Ours": own}, 150)
    assert len(comparison.runs) == 6
    for (name, agent), run in comparison.runs.items():
        theirs = comparison.runs[name, agent.replace("Ours", "Theirs")].history
        assert set(run.history) == set(theirs)
        for column in {"nash_conv", "cce_gap"} & set(theirs):
            assert run.history[column] == pytest.approx(theirs[column], rel=1e-7, abs=1e-14)


@pytest.mark.parametrize(("name", "agents"), [(MATRIX, BUILT_IN), ("cournot", ["ogda:eta=0.1"])])
def test_nobody_is_worse_off_than_under_its_own_average(name, agents):
    fair, own = (lrl.compare(name, list(agents), 40, averaging=x).runs for x in ("best", "own"))
    for agent in agents:
        alone = lrl.train(name, agent, 40).history
        for column in ("nash_conv", "cce_gap"):
            assert np.array_equal(own[agent].history[column], alone[column])
            assert (fair[agent].history[column] <= alone[column]).all()


def test_all_get_both_orders_in_zero_sum_games_and_one_elsewhere():
    runs = lrl.compare(game(KUHN), ["omwu", "cfr+"], 50).runs
    assert list(runs) == ["omwu", "omwu (alternating)", "cfr+", "cfr+ (alternating)"]
    alone = lrl.train(game(KUHN), "cfr+", 50, alternate=True, averaging="best")
    assert runs["cfr+ (alternating)"].nash_conv == alone.nash_conv
    assert not any(run.alternate for run in lrl.compare(game(SHERIFF), rounds=2).runs.values())
    assert list(lrl.compare(KUHN, ["cfr"], 2, alternate=True).runs) == ["cfr (alternating)"]
    assert list(lrl.compare(KUHN, {"Ours": "cfr"}, 2, alternate=True).runs) == ["Ours"]


ETAS = [0.1, 1, 4, 30]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("omwu:eta=[0.1, 1,4,30]", None),
        ("omwu", {"omwu": {"eta": np.array(ETAS)}}),
        (Wrapped, {"Ours": {"eta": ETAS}}),
    ],
)
def test_a_setting_is_tuned_for_each_game(agent, settings):
    options = {"settings": settings, "alternate": False, "measure": "current_nash_conv"}
    comparison = lrl.compare([KUHN, "shapley_variant"], {"Ours": agent}, 30, **options)
    for row, axes in zip(comparison.rows(), comparison.plot().axes, strict=True):
        gaps = {x: lrl.train(row["game"], f"omwu:eta={x}", 30).current_nash_conv for x in ETAS}
        assert row["eta"] == min(gaps, key=gaps.get)
        assert row["score"] == comparison.runs[row["game"], "Ours"].current_nash_conv
        assert row["score"] == pytest.approx(min(gaps.values()))
        assert row["tuned_at_edge"] == (row["eta"] in (0.1, 30))
        assert texts(axes.get_legend()) == [row["tuned"] + "*" * row["tuned_at_edge"]]
    assert len({row["eta"] for row in comparison.rows()}) == 2
    assert [row["chosen"] for row in comparison.rows(every_run=True)].count(True) == 2


def test_welfare_is_tuned_upwards():
    comparison = lrl.compare("shapley_variant", ["omwu:eta=[0.1,1,3]"], 50, measure="welfare")
    welfares = [row["welfare"] for row in comparison.rows(every_run=True)]
    assert comparison.rows()[0]["welfare"] == max(welfares) > min(welfares)


def test_a_setting_that_fails_is_reported_and_never_chosen():
    class Fragile(Wrapped):
        def __init__(self, strategy_set, eta=1):
            super().__init__(strategy_set, eta)
            self.left = 19 if eta > 0.5 else 99

        def observe_utility(self, utility):
            self.left -= 1
            super().observe_utility(utility * (self.left / self.left))

    settings = {"Fragile": {"eta": [1, 0.01]}}
    comparison = lrl.compare(KUHN, [Fragile], 20, settings=settings, alternate=False)
    assert list(comparison.failures) == ["Fragile [eta=1]"]
    assert [(row["eta"], row["error"]) for row in comparison.rows()] == [(0.01, None)]


def test_seeds_give_a_median_and_a_band():
    comparison = lrl.compare([KUHN], ["cfr+"], 20, start="random", seeds=5, alternate=False)
    options = {"start": "random", "averaging": "best"}
    gaps = sorted(lrl.train(KUHN, "cfr+", 20, seed=x, **options).nash_conv for x in range(5))
    (row,), (axes,) = comparison.rows(), comparison.plot().axes
    assert [row[key] for key in ("score_low", "nash_conv", "score_high")] == gaps[1:4]
    (line,), (band,) = axes.lines, axes.collections
    assert line.get_ydata()[-1] == statistics.median(gaps)
    assert {y for x, y in band.get_paths()[0].vertices if x == 20} == {gaps[1], gaps[3]}
    assert [row["seed"] for row in comparison.rows(every_run=True)] == [*range(5)]


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("agent", ["cfr", "cmwu", "best-response"])
def test_gradients_are_those_that_the_game_computed(agent, alternate):
    from scipy.sparse.linalg import LinearOperator

    calls, matrix = [], np.random.default_rng(0).normal(size=(4, 4))

    def product(table):
        return lambda x: calls.append(1) or table @ x

    operator = LinearOperator((4, 4), product(matrix), product(matrix.T), dtype=float)
    counted = lrl.sequence_form_game([lrl.Treeplex([0], [3])] * 2, operator)

    def count(rounds):
        calls.clear()
        options = {"alternate": alternate, "record_every": 100}
        return lrl.compare(counted, [agent], rounds, **options).rows()[0]["gradients"], len(calls)

    count(1)
    (few, calls_for_few), (many, calls_for_many) = count(10), count(30)
    assert many - few == calls_for_many - calls_for_few == 2 * few


def test_a_class_is_not_charged_for_the_guards_around_it(monkeypatch):
    spent = []

    def costing(seconds, function):
        return lambda *arguments: (spent.append(seconds), function(*arguments))[1]

    for clock in ("process_time", "thread_time"):
        monkeypatch.setattr(f"time.{clock}", lambda: sum(spent))
    monkeypatch.setattr(Wrapped, "observe_utility", costing(1, Wrapped.observe_utility))
    monkeypatch.setattr(lrl.Treeplex, "checked", costing(100, lrl.Treeplex.checked))
    monkeypatch.setattr(Memory, "dump", costing(10_000, Memory.dump))
    comparison = lrl.compare(KUHN, {"Ours": Wrapped, "CFR": "cfr"}, 20, alternate=False)
    assert [row["cpu_seconds"] for row in comparison.rows()] == [40, 0]
    monkeypatch.undo()
    comparison = lrl.compare(KUHN, {"Ours": Wrapped, "CFR": "cfr"}, 20)
    assert " ".join(comparison.plot("seconds").get_supxlabel().split()).endswith("are: Ours.")


def test_workers_give_the_same_rows_and_runs_that_go_on():
    def run(**options):
        agents = {"Rule": Matching(keep=0.9), "Class": Wrapped, "Tuned": "omwu:eta=[1,2]"}
        games = {"Kuhn": KUHN, "Mine": lrl.normal_form_game([[1, 0], [0, 2]])}
        track = {"first": lambda run: run.values[0]}
        return lrl.compare(games, agents, 12, alternate=False, track=track, **options)

    here, there = run(), run(workers=2)
    assert timeless(there.rows(every_run=True)) == timeless(here.rows(every_run=True))
    ours, theirs = (each.runs["Kuhn", "Tuned"].advance(5).history for each in (here, there))
    for column in ("first", "nash_conv"):
        assert np.array_equal(ours[column], theirs[column])


def test_an_agent_keeps_its_style_and_the_figure_says_what_was_chosen():
    comparison = lrl.compare([KUHN, SHERIFF], {"A": "cfr", "B": "pcfr+"}, 60, track=[first_value])
    figure = comparison.plot("gradients")
    assert [axes.get_title() for axes in figure.axes] == ["Kuhn", "Sheriff"]
    assert [axes.get_ylabel() for axes in figure.axes] == ["NashConv", "CCE gap"]
    styles = [[(x.get_color(), x._dash_pattern) for x in axes.lines] for axes in figure.axes]
    assert styles[0] == styles[1]
    assert all(one != other for one, other in zip(*styles[0], strict=True))
    best = min(comparison.rows()[2:4], key=lambda row: row["nash_conv"])
    assert (best["agent"], best["average_power"]) == ("B (alternating)", 10)
    assert texts(figure.axes[0].get_legend())[1] == "alt, t¹⁰"
    assert figure.axes[0].lines[1].get_xydata()[-1].tolist() == [120, best["nash_conv"]]
    for measure in ("first_value", "values_0"):
        line = comparison.plot("seconds", measure, alternate=False).axes[0].lines[0]
        row = comparison.rows()[0]
        assert line.get_xydata()[-1].tolist() == [row["cpu_seconds"], row["first_value"]]


def test_rows_are_scalars_and_both_tables_compile(tmp_path):
    agents = {r"50% & $x_1$ \bad{ η=10⁻²": "omwu:eta=[1,2]", "[b]": "cfr"}
    comparison = lrl.compare(
        {"[a]_#": KUHN, "*b^~": MATRIX}, agents, 9, track={"r": lambda x: x.regret}
    )
    for row in comparison.rows() + comparison.rows(every_run=True):
        assert {type(value) for value in row.values()} <= {str, int, float, bool, type(None)}
    table = pd.DataFrame(comparison.rows()).pivot(index="game", columns="agent", values="r_1")
    assert table.loc["*b^~", "[b]"] == comparison.runs["*b^~", "[b]"].regret[1]
    assert r"{[}a]\_\# & " in comparison.latex()
    assert comparison.latex().isascii()
    if not shutil.which("pdflatex"):
        pytest.skip("There is no TeX.")
    caption = comparison.latex().removeprefix("% ")
    body = caption + table[["[b]"]].to_latex(escape=True).replace("\n[", "\n{[}")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=tmp_path, check=True)


def test_a_table_has_a_part_for_each_measure_and_prints_no_rounding_error():
    comparison = lrl.compare([KUHN, SHERIFF, "matrix_rps"], ["pdcfr+", "cfr"], 600)
    lines = [line.split(" & ") for line in comparison.latex().splitlines() if " & " in line]
    assert [x[0] for x in lines] == ["NashConv", "Kuhn", "Matrix rps", "CCE gap", "Sheriff"]
    assert comparison.runs[KUHN, "pdcfr+ (alternating)"].nash_conv < 1e-14
    assert "0$}" in lines[1][1]


@pytest.mark.parametrize(
    ("width", "columns", "expected"), [(None, None, 3), (3.25, None, 2), (5.5, 5, 5), (5.5, 1, 1)]
)
def test_a_figure_is_as_wide_as_the_page(width, columns, expected):
    games = [f"random_normal_form(seed={seed})" for seed in range(5)]
    figure = lrl.compare(games, ["cfr"], 3).plot(width=width, columns=columns)
    assert figure.get_figwidth() == pytest.approx(width or 7)
    assert figure.axes[0].get_gridspec().ncols == expected


def test_a_seed_is_that_of_train():
    (row,) = lrl.compare(KUHN, ["cfr"], 9, alternate=False, start="random", seed=4).rows()
    run = lrl.train(KUHN, "cfr", 9, start="random", seed=4, averaging="best")
    assert row["nash_conv"] == run.nash_conv


def test_a_comparison_is_saved_whole_and_old_results_are_kept(tmp_path):
    comparison = lrl.compare([KUHN], ["cfr", "cfr"], 20, alternate=False)
    comparison.save(tmp_path)
    rows = list(csv.DictReader((tmp_path / "history.csv").read_text().splitlines()))
    assert (rows[-1]["agent"], rows[-1]["gradients"]) == ("cfr #2", "40")
    assert float(rows[-1]["regret_1"]) == comparison.runs[KUHN, "cfr #2"].regret[1]
    assert len([*tmp_path.glob("by_*.png"), *tmp_path.glob("by_*.pdf")]) == 6
    comparison.plot().savefig(tmp_path / "mine.pdf")
    for name in ("by_seconds.pdf", "mine.pdf"):
        assert b"/FontFile2" in (pdf := (tmp_path / name).read_bytes())
        assert b"/Type3" not in pdf
    with pytest.raises(lrl.InputError, match="not empty"):
        comparison.save(tmp_path)


def test_suites_and_short_names():
    assert [len(lrl.suite(name)) for name in ("zero-sum", "general-sum", "standard")] == [
        10,
        12,
        22,
    ]
    long = "sheriff(item_penalty=1.0,item_value=5.0,max_bribe=2,max_items={})".format
    games = [long(2), long(3), "leduc_poker()", "x/my.efg", "y/my.efg", "dark_hex(board_size=2)"]
    assert titles_of(games, [None] * 6) == [
        *("Sheriff, max_items=2", "Sheriff, max_items=3", "Leduc"),
        *("x/my.efg", "y/my.efg", "Dark hex, board_size=2"),
    ]
    rows = lrl.compare("general-sum", ["uniform"], 1).rows()
    assert [row["game"] for row in rows] == list(lrl.suite("general-sum"))


def test_games_with_one_name_stay_apart():
    games = [lrl.normal_form_game([[1, 0], [0, n]]) for n in (2, 3)]
    rows = lrl.compare(games, ["uniform"], 1, alternate=False).rows()
    assert len({row["game"] for row in rows}) == len({row["nash_conv"] for row in rows}) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": []}, "empty list"),
        ({"game": "zerosum"}, "Did you mean 'zero-sum'"),
        ({"agents": {"a": "cfr", "a (alternating)": "cfr"}}, "another agent's run"),
        ({"agents": {}}, "at least one"),
        ({"agents": ["omwu:eta=[]"]}, "must list numbers"),
        ({"agents": ["omwu:eta=[1,-1]"]}, "positive number"),
        ({"agents": [Wrapped], "settings": {"Wrapped": {"ate": [1]}}}, "parameter of Wrapped"),
        ({"settings": {"omwu": {"eta": [1]}}}, "no effect"),
        ({"measure": "nashconv"}, "Did you mean 'nash_conv'"),
        ({"measure": "efce_gap"}, "track"),
        ({"worker": 2}, "Did you mean 'workers'"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": 2, "seed": 1}, "not both"),
        ({"agents": {"Ours": ["omwu:eta=1", "omwu:eta=2"]}}, "each agent plays itself"),
        ({"start": "randomly"}, "Unknown start"),
        ({"game": [KUHN, "cournot"]}, "cfr on cournot"),
    ],
)
def test_a_mistake_is_named_before_any_round(options, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl.compare(**{"game": KUHN, "agents": ["cfr"]} | options, on_progress=pytest.fail)


def test_the_command_takes_the_same(cli):
    arguments = [KUHN, MATRIX, "--agent", "Ours=omwu:eta=[1,2]", "--agent", "cfr", "--rounds", 9]
    arguments += ["--start", "random", "--seeds", 2, "--record-every", 4, "--averaging", "own"]
    agents = {"Ours": "omwu:eta=[1,2]", "cfr": "cfr"}
    rows = lrl.compare([KUHN, MATRIX], agents, 9, start="random", seeds=2, averaging="own").rows()
    assert timeless(json.loads(cli("compare", *arguments, "--json").out)["runs"]) == timeless(rows)
    assert f"{MATRIX}, medians over 2 seeds" in cli("compare", *arguments).out
