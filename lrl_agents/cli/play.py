"""`lrl play`."""

import random
from pathlib import Path
from typing import Annotated, Any

import pyspiel
import typer

from lrl_agents.adapters.bot import Bot
from lrl_agents.cli.output import formatted, say
from lrl_agents.errors import InputError, whole_number
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.interop.openspiel.moves import NO_ACTION
from lrl_agents.play.saving import load_run
from lrl_agents.referee.sampling import draw, random_stream, seat_number

_QUIT = ("q", "quit")


def _show(text: str) -> None:
    for line in text.strip("\n").splitlines():
        say(f"  {line}")


def _ask(names: list[str]) -> int:
    """The position of the action that the person picks. EOFError if they leave."""
    for number, name in enumerate(names, 1):
        say(f"  [{number}] {name}")
    numbers = [str(number) for number in range(1, len(names) + 1)]
    spelled = [name.strip().lower() for name in names]
    while (answer := input("Your move: ").strip().lower()) not in _QUIT:
        if answer in numbers:
            return numbers.index(answer)
        if answer and spelled.count(answer) == 1:
            return spelled.index(answer)
        say(f"Type a number from 1 to {len(names)}, or q to stop.")
    raise EOFError


def _person_moves(game: FiniteGame, state: Any, player: int) -> int:
    """Shows only what `player` may know. Others' moves can be secret, so none is announced."""
    view = game.openspiel
    infoset, kind = view.locate(state, player), view.game.get_type()
    labels = game.labels[player]
    say("You see:")
    is_open = kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION
    _show(str(state) if is_open else labels.infosets[infoset])
    return view.infosets[player].legal_actions(infoset)[_ask(list(labels.actions(infoset)))]


def _play_one(game: FiniteGame, person: int, bots: list[Bot], chance: random.Random) -> float:
    state = game.openspiel.game.new_initial_state()
    moves = []

    def choose(player: int) -> int:
        if not state.legal_actions(player):
            return NO_ACTION
        action = (
            _person_moves(game, state, player) if player == person else bots[player].step(state)
        )
        who = "You" if player == person else game.player_names[player]
        moves.append(f"{who}: {state.action_to_string(player, action)}")
        return action

    while not state.is_terminal():
        if state.is_chance_node():
            outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
            outcome = outcomes[draw(chance, probabilities)]
            moves.append(f"Chance: {state.action_to_string(state.current_player(), outcome)}")
            state.apply_action(outcome)
        elif state.is_simultaneous_node():
            state.apply_actions([choose(player) for player in game.players])
        else:
            state.apply_action(choose(state.current_player()))
    say("The game went:")
    for move in moves:
        say(f"  {move}")
    return float(state.returns()[person])


def play(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A saved run.")],
    seat: Annotated[int, typer.Option(metavar="N", help="Your player's number.")] = 0,
    games: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many. Default: when you quit.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Fixes chance and the agent's choices.")
    ] = None,
) -> None:
    """Play at the terminal against a saved run's average strategy."""
    most = None if games is None else whole_number("--games", games, 1)
    run = load_run(directory)
    game = finite(run.game, "lrl play")
    person, policy = seat_number(seat, game.num_players), run.average_policy()
    if not game.treeplexes[person].num_infosets:
        raise InputError(f"{game.player_names[person]} never moves. Choose another --seat.")
    bots = [Bot(policy, player, seed) for player in game.players]
    chance = random_stream(seed, "chance")
    say(f"{game.name}: you are {game.player_names[person]}. Type q to stop.")
    played, total = 0, 0.0
    try:
        while played != most:
            say()
            say(f"Game {played + 1}")
            payoff = _play_one(game, person, bots, chance)
            played, total = played + 1, total + payoff
            say(f"You get {formatted(payoff)}. Your total is {formatted(total)}.")
    except (EOFError, KeyboardInterrupt):
        say()
    if played:
        say()
        say(f"Games finished: {played:,}. Your mean payoff: {formatted(total / played)}.")
