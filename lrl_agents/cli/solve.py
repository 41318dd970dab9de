"""`lrl solve`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from lrl_agents._runtime.devices import CPU
from lrl_agents.cli import options
from lrl_agents.cli.correlation import device_as_json, print_device
from lrl_agents.cli.grid import print_grid
from lrl_agents.cli.output import formatted, print_json, say, sigterm_interrupts, status_after, tell
from lrl_agents.cli.reports import print_policy, print_solution, require_listed
from lrl_agents.games.poker.grid import strategy_grid
from lrl_agents.games.poker.holdem import Holdem
from lrl_agents.interop.loading import load_game
from lrl_agents.measures.correlated.best import CorrelatedSolution
from lrl_agents.measures.solve import Solution
from lrl_agents.play import solving
from lrl_agents.play.readable_policy import is_listed_unasked

Until = Annotated[
    str | None,
    typer.Option(
        metavar="GAP", help="The exploitability to reach; in hold'em also of the pot, as 0.1%."
    ),
]
Concept = Annotated[
    str, typer.Option(metavar="NAME", help="nash; or cce or ce, for the best such equilibrium.")
]
Objective = Annotated[
    str | None,
    typer.Option(
        metavar="WHAT",
        help="What is best: welfare (the default), a player's number or name, or weights as 2,1.",
    ),
]


def _objective(text: str | None) -> Any:
    with suppress(ValueError):
        if text is not None:
            return [*map(float, text.split(","))] if "," in text else int(text)
    return text


def _print_correlated(solution: CorrelatedSolution, everything: bool, json: bool) -> None:
    device, concept = solution.device, solution.concept
    if json:
        results = {x: getattr(solution, x) for x in ("concept", "weights", "objective_value")}
        print_json(results | device_as_json(device, concept))
        return
    best = f"the best {concept.upper()} for the weights {formatted(solution.weights)}"
    say(f"{device.game.name}: {best}")
    say()
    print_device(device, concept, everything)


def _print(solution: Solution | CorrelatedSolution, everything: bool, json: bool) -> None:
    if isinstance(solution, CorrelatedSolution):
        _print_correlated(solution, everything, json)
        return
    policy, game = solution.policy, solution.policy.compiled
    if json:
        names = "values", "nash_conv", "exploitability", "rounds"
        results = {name: getattr(solution, name) for name in names}
        table = policy.table() if is_listed_unasked(game) else None
        print_json({"game": game.name, **results, "policy": table})
        return
    kind = "an approximate equilibrium" if solution.rounds else "an equilibrium"
    print_solution(game, kind, solution.values, solution.nash_conv)
    say()
    if isinstance(game, Holdem):
        print_grid(strategy_grid(policy), everything)
    else:
        print_policy(policy, everything)


def solve(
    game: options.GameName,
    until: Until = None,
    concept: Concept = "nash",
    objective: Objective = None,
    threads: options.Threads = None,
    device: options.Device = CPU,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    everything: options.Everything = False,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Find an equilibrium of a two-player constant-sum game, or the best correlated one."""
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes, threads=threads)
    if everything:
        require_listed(compiled)
    try:
        with sigterm_interrupts():
            solution = solving.solve(
                compiled,
                until,
                concept=concept,
                objective=_objective(objective),
                threads=threads,
                device=device,
                out=out,
                overwrite=overwrite,
            )
    except BaseException as error:
        if (found := getattr(error, "solution", None)) is None:
            raise
        _print(found, everything, json)
        if isinstance(error, KeyboardInterrupt):
            tell(f"Interrupted after {found.rounds:,} rounds, short of --until {until}.")
            raise typer.Exit(status_after(error)) from None
        error.__notes__.pop()  # It tells Python's users where to find the solution.
        raise
    _print(solution, everything, json)
    if out:
        tell(f"Saved the solution to {out}.")
