"""Sets the default LRL-OFTRL beside the strongest CFR variants: after equal rounds, and equal time.

The games include wins and losses. Its tuning saw three of them, and a smaller Liar's dice.
"""

import argparse

from matplotlib.figure import Figure

import lrl_agents as lrl

GAMES = {
    "Leduc poker": "leduc_poker",
    "Goofspiel, 5 cards": lrl.suite("zero-sum")["Goofspiel, 5 cards"],
    "Liar's dice": "liars_dice",
    "Battleship": lrl.suite("zero-sum")["Battleship"],
}
AGENTS = {
    "lrl-oftrl": {"label": "LRL-OFTRL (default)", "color": "#0072B2", "lw": 2.2, "zorder": 3},
    "cfr+": {"label": "CFR+", "color": "#D55E00", "ls": "--"},
    "dcfr": {"label": "DCFR", "color": "#009E73", "ls": ":"},
    "pcfr+": {"label": "PCFR+", "color": "black", "ls": "-."},
    "pdcfr+": {"label": "PDCFR+", "color": "#CC79A7", "lw": 1.1},
}
FLOOR = 1e-12

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=10_000)
parser.add_argument("--out", default="comparison.png")
arguments = parser.parse_args()

comparison = lrl.compare(GAMES, list(AGENTS), arguments.rounds)
figure = Figure(figsize=(8, 4.4), dpi=125, layout="constrained")
grid = figure.subplots(2, len(GAMES), sharey=True)
for game, (by_rounds, by_seconds) in zip(GAMES, grid.T, strict=True):
    for agent, style in AGENTS.items():
        orders = (comparison.runs[game, agent + order].history for order in ("", " (alternating)"))
        # The lower end wins, or if both fall below the figure, the first to do so.
        history = min(orders, key=lambda each: each["nash_conv"].clip(FLOOR)[::-1].tolist())
        gaps = history["nash_conv"].clip(FLOOR / 10)
        by_rounds.loglog(history["rounds"], gaps, **style)
        by_seconds.loglog(history["cpu_seconds"], gaps, **style)
    # Every curve gets the same time: that of the run which ended first.
    seconds = min(row["cpu_seconds"] for row in comparison.rows() if row["game"] == game)
    by_seconds.set(xlabel="Processor seconds", xlim=(seconds / 1000, seconds))
    by_rounds.set(xlabel="Rounds", title=game, xlim=(1, arguments.rounds))
for axes in grid.flat:
    axes.set(ylim=(FLOOR, 10), yticks=[1, 1e-4, 1e-8, 1e-12])
    axes.xaxis.get_major_locator().set_params(numticks=4)
    axes.minorticks_off()
    axes.grid(alpha=0.3, linewidth=0.5)
for axes in grid[:, 0]:
    axes.set_ylabel("NashConv")
figure.legend(handles=grid[0, 0].lines, loc="outside upper center", ncols=5, frameon=False)
figure.supxlabel(
    "Self-play on one core. Every agent gets the best of five averages, and the better of "
    "simultaneous and alternating updates.",
    fontsize=8.5,
)
figure.savefig(arguments.out)
