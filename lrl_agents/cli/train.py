"""`lrl train`."""

from typing import Annotated

import typer

from lrl_agents._runtime.devices import CPU, checked_device
from lrl_agents.cli import options
from lrl_agents.cli.training import play_to
from lrl_agents.interop.loading import load_game
from lrl_agents.play.run import CHECKPOINT_SECONDS, DEFAULT_AGENT, Goal, Run, default_rounds


def train(
    game: options.GameName,
    agent: options.Agents = None,
    learner: options.Learners = None,
    rounds: options.OptionalRounds = None,
    alternate: options.Alternate = False,
    start: options.Start = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For --start random. Default: a fresh one.")
    ] = None,
    until: options.Until = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    checkpoint_every: options.CheckpointEvery = CHECKPOINT_SECONDS,
    averaging: options.Averaging = "own",
    track: options.Track = None,
    record_every: options.RecordEvery = None,
    threads: options.Threads = None,
    device: options.Device = CPU,
    add_recall: options.AddRecall = False,
    max_nodes: options.MaxNodes = None,
    json: options.Json = False,
) -> None:
    """Train one agent in self-play, or one agent for each seat.

    Without --rounds it plays 10,000 rounds, or with --until up to a billion.
    """
    options.import_learners(learner, agent)
    device = checked_device(device)  # Loading may take long.
    compiled = load_game(game, add_recall=add_recall, max_nodes=max_nodes, threads=threads)
    run = Run(
        compiled,
        agent or DEFAULT_AGENT,
        alternate=alternate,
        start=start,
        seed=seed,
        averaging=averaging,
        track=track,
        record_every=record_every,
        threads=threads,
        device=device,
    )
    goal = Goal(rounds or default_rounds(until), until)
    play_to(run, goal, out, overwrite, checkpoint_every, json)
