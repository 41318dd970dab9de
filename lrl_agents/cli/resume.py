"""`lrl resume`."""

from lrl_agents._runtime.devices import CPU
from lrl_agents.cli import options
from lrl_agents.cli.output import tell
from lrl_agents.cli.training import play_to
from lrl_agents.errors import InputError
from lrl_agents.play.run import CHECKPOINT_SECONDS, Goal, Run, default_rounds
from lrl_agents.play.saving import load_run
from lrl_agents.play.solving import is_solution


def _goal(run: Run, rounds: int | None, until: float | None) -> Goal:
    if rounds is None and until is None:
        return run.goal if run.goal and run.goal.rounds >= run.rounds else Goal(run.rounds)
    if rounds is None:
        return Goal(max(default_rounds(until), run.rounds), until)
    if rounds < run.rounds:
        raise InputError(
            f"The run already has {run.rounds:,} rounds, and --rounds counts those too. "
            f"For {rounds:,} more, pass --rounds {run.rounds + rounds}."
        )
    return Goal(rounds, until)


def resume(
    directory: options.RunDirectory,
    rounds: options.OptionalRounds = None,
    until: options.Until = None,
    checkpoint_every: options.CheckpointEvery = CHECKPOINT_SECONDS,
    track: options.Track = None,
    threads: options.Threads = None,
    device: options.Device = CPU,
    learner: options.Learners = None,
    json: options.Json = False,
) -> None:
    """Continue a saved run: to where it was going, or to --rounds in all."""
    options.import_learners(learner)
    run = load_run(directory, track=track, threads=threads, device=device)
    if is_solution(run):
        raise InputError(f"{directory} holds a solution, which cannot go on. Run lrl solve again.")
    start = run.rounds
    if (before := run.summary().get("device", CPU)) not in (CPU, run.device):
        tell(f"It was played on {before}, and goes on on {run.device}. --device chooses.")
    play_to(run, _goal(run, rounds, until), directory, False, checkpoint_every, json)
    if run.rounds == start:
        tell("It was already finished. To go further, pass a larger --rounds or a smaller --until.")
