"""Redraws the experiments of Anagnostides et al. (2022), for BM-OFTRL-LogBar with eta = 0.1.

On top, the players' paths in the Shapley variant, which circle its equilibrium. Below, swap
regret in random 3×3 games.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import lrl_agents as lrl

AGENT = "bm-oftrl:eta=0.1"
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
EQUILIBRIUM = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 4, 2 / 5, 7 / 20]])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=10_000)
parser.add_argument("--out", default="swap_regret.png")
arguments = parser.parse_args()

figure = Figure(figsize=(12, 9), dpi=100, layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=[1, 1.4])

run, played = lrl.Run("shapley_variant", AGENT), []
while run.rounds < 100 * arguments.rounds:  # Each lap takes longer than the last.
    played.append(run.current_strategies())
    run.advance(1 + run.rounds // 1000)
for player, axes in enumerate(top.subplots(1, 2)):
    axes.fill(*CORNERS.T, facecolor="none", edgecolor="0.6")
    axes.plot(*(np.array(played)[:, player] @ CORNERS).T, color=f"C{player}", label="Path")
    axes.plot(*EQUILIBRIUM[player] @ CORNERS, "k*", label="Nash equilibrium")
    for action, corner in enumerate(CORNERS):
        axes.text(*(1.1 * corner - (0.05, 0.04)), str(action), ha="center")
    axes.set(title=f"Shapley variant, player {player}", aspect="equal", ylim=(-0.08, 0.97))
    axes.axis("off")
    axes.legend(loc="upper left", bbox_to_anchor=(0.7, 0.9))

for seed, axes in enumerate(bottom.subplots(2, 3).flat):
    lrl.plot_swap_regret(
        lrl.train(f"random_normal_form(seed={seed})", AGENT, arguments.rounds), axes
    )
    axes.set_title(f"Random game, seed {seed}")
figure.savefig(arguments.out)
