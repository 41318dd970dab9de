"""Sets LRL-OFTRL beside OMWU and the CFR family: each in self-play, then against each other."""

import argparse

import lrl_agents as lrl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("game", nargs="?", default="leduc_poker")
parser.add_argument("--rounds", type=int, default=10_000)
parser.add_argument("--out", default="comparison.png")
arguments = parser.parse_args()

game, agents = lrl.load_game(arguments.game), ["lrl-oftrl", "omwu", "dcfr", "pdcfr+"]
comparison = lrl.compare(game, agents, arguments.rounds)
for name, run in comparison.runs.items():
    results = f"largest regret {run.regret.max():8.3f}   NashConv {run.nash_conv:.2e}"
    print(f"{comparison.title(name):<33} {results}")
comparison.plot().savefig(arguments.out)

print("\nPayoffs while learning against each other:")
for seating, pairing in lrl.match(game, ["lrl-oftrl", "cfr+"], arguments.rounds).learning.items():
    print(f"{' vs '.join(seating):<26}", pairing.payoffs.round(5))
