"""Prints a run's results, and a policy, for people to read."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lrl_agents.cli.output import formatted, print_table, say
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.cournot import Market
from lrl_agents.games.poker.holdem import Holdem
from lrl_agents.games.routing import Routing
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.play.readable_policy import is_listed_unasked
from lrl_agents.play.run import Run

_MOST_FLOW_COLUMNS = 6
_BY_PLAYER = {
    "regret": "Regret",
    "swap_regret": "Swap regret",
    "trigger_regret": "Trigger regret",
    "path_length": "Path length",
    "values": "Value of average",
    "mean_payoff": "Mean payoff",
}
_OVERALL = {
    "nash_conv": "NashConv of the average",
    "exploitability": "Exploitability",
    "current_nash_conv": "NashConv of the last round",
    "cce_gap": "CCE gap",
    "efcce_gap": "EFCCE gap",
    "efce_gap": "EFCE gap",
    "ce_gap": "CE gap",
}


def average_weights(powers: Iterable[float]) -> str:
    return " and ".join(f"t^{power:g}" if power else "equal" for power in dict.fromkeys(powers))


def gap_weights(power: int | None) -> str | None:
    return None if power is None else average_weights([power])


def _is_far_from_equilibrium(run: Run) -> bool:
    values = run.values
    return values is not None and run.nash_conv > 0.01 * np.abs(values).sum()


def _notes(run: Run) -> Iterator[str]:
    if not run.game.multilinear:
        yield "Regret, gaps and NashConv come from gradients, so they are upper bounds."
    elif run.game.has_crowds:
        yield "Each player is a crowd: NashConv is the delay beyond that of the quickest routes."
    elif not run.game.is_two_player_constant_sum:
        yield "This is not a two-player constant-sum game: NashConv need not go to zero."
    if (run.game.has_crowds or not run.game.multilinear) and _is_far_from_equilibrium(run):
        agents = " vs ".join(dict.fromkeys(run.agents))
        yield f"{agents} may be far from equilibrium: NashConv is over 1% of the payoffs."
    reports = [*run.summary()["reports"], *run.changes]
    yield from (report["note"] for report in reports if "note" in report)


def print_notes(runs: Iterable[Run]) -> None:
    """What a reader must know in order not to misread the numbers."""
    notes = dict.fromkeys(note for run in runs for note in _notes(run))
    if notes:
        say()
    for note in notes:
        say(note)


def _print_outcome(run: Run, outcome: dict[str, Any]) -> None:
    if isinstance(run.game, Market):
        say()
        print_table(
            ["Firm", "Quantity"], zip(run.game.player_names, outcome["quantities"], strict=True)
        )
        say(f"Price {formatted(outcome['price'])}")
    elif isinstance(run.game, Routing):
        say()
        shown = outcome["flows"] if run.game.num_players <= _MOST_FLOW_COLUMNS else []
        rows = [
            (str(edge), flow, outcome["latency"][edge], *(flows[edge] for flows in shown))
            for edge, flow in outcome["total_flow"].items()
        ]
        print_table(["Edge", "Total flow", "Latency", *run.game.player_names[: len(shown)]], rows)
        say(f"Total delay {formatted(outcome['total_delay'])}")


def print_run(run: Run) -> None:
    summary = run.summary()
    updates = "alternating" if run.alternate else "simultaneous"
    say(f"{run.game.name}: {run.rounds:,} {updates} rounds in {run.seconds:.3g} s")
    if starts := " and ".join(dict.fromkeys(filter(None, summary.get("starts", ())))):
        say(f"Start: {starts}" + ("" if run.seed is None else f", with seed {run.seed}"))
    say()
    columns = {
        title: summary[key] for key, title in _BY_PLAYER.items() if summary.get(key) is not None
    }
    rows = zip(run.game.player_names, run.titles, *columns.values(), strict=True)
    print_table(["Player", "Agent", *columns], rows)
    say()
    for key, title in _OVERALL.items():
        applies = key != "exploitability" or run.game.is_two_player_constant_sum
        if summary.get(key) is not None and applies:
            power = summary.get(f"{key}_power")
            weights = "" if power is None else f"  ({average_weights([power])} weights)"
            say(f"{title:<27} {formatted(summary[key])}{weights}")
    if summary["welfare"] is not None and run.game.constant_sum is None:
        weights = average_weights([summary["cce_gap_power"]])
        say(f"{'Welfare':<27} {formatted(summary['welfare'])}  ({weights} weights)")
    for name, value in run.measures.items():
        say(f"{name:<27} {formatted(value)}")
    say(f"{'Weights of the average':<27} {average_weights(summary['average_powers'])}")
    if summary["outcome"]:
        _print_outcome(run, summary["outcome"])
    print_notes([run])


def print_solution(game: Game, kind: str, values: Any, nash_conv: float) -> None:
    say(f"{game.name}: {kind}, with NashConv {formatted(nash_conv)}")
    if isinstance(game, Holdem):
        share = 50 * nash_conv / game.pot
        say(f"Exploitability {formatted(nash_conv / 2)}, which is {share:.3g}% of the pot")
    say()
    print_table(["Player", "Value"], zip(game.player_names, values, strict=True))


def require_listed(game: Game) -> None:
    """Refuse `--all` where it would print without end. In hold'em it covers only one node."""
    if not (is_listed_unasked(game) or isinstance(game, Holdem)):
        raise InputError(
            f"{game.name} has too many infosets for --all. Use lrl show DIR --policy FILE."
        )


def print_policy(policy: TreeplexPolicy, everything: bool) -> None:
    """The action probabilities at each infoset; without `everything`, at the first few."""
    sizes = [tree.num_infosets for tree in policy.compiled.treeplexes]
    most = max(sizes) if everything else max(1, 40 // len(sizes))
    rows = [
        (
            row["player_name"],
            row["infoset"],
            "  ".join(
                f"{a}: {p:.3f}" for a, p in zip(row["actions"], row["probabilities"], strict=True)
            ),
        )
        for row in policy.table(most)
    ]
    print_table(["Player", "Infoset", "Action probabilities"], rows, most=None)
    if sum(sizes) > len(rows):
        how = "--all prints" if is_listed_unasked(policy.compiled) else "--policy FILE writes"
        say(f"... and {sum(sizes) - len(rows):,} more infosets; {how} them.")
