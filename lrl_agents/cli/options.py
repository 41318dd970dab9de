"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from lrl_agents._support.specs import Spec
from lrl_agents.errors import InputError, whole_number
from lrl_agents.learners.importing import register_dotted, register_from
from lrl_agents.measures.trackers import TRACKABLE
from lrl_agents.play.seats import AGENT_NAMES


def count(text: str) -> int:
    number = Spec("", {"count": str(text)}).values()["count"]
    try:
        return whole_number("It", number, 1)
    except InputError as error:  # Typer would drop the message of any other error.
        raise typer.BadParameter(str(error)) from None


def import_learners(learners: list[str] | None, specs: list[str] | None = None) -> None:
    """Register what `--learner` names, and the specs that name a module themselves."""
    for text in learners or ():
        name, equals, reference = text.partition("=")
        register_from(
            name.strip() if equals else text.replace(":", "."), reference if equals else text
        )
    register_dotted(specs or ())


GameName = Annotated[
    str,
    typer.Argument(
        metavar="GAME",
        help="A game string such as 'kuhn_poker(players=3)', or a .efg or .nfg file.",
    ),
]
RunDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="A saved run.")]
Agents = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="SPEC",
        help=f"NAME or NAME:key=value,... Repeat it for more. Names: {', '.join(AGENT_NAMES)}.",
    ),
]
Learners = Annotated[
    list[str] | None,
    typer.Option(
        "--learner",
        metavar="NAME=MODULE:CLASS",
        help="Give a learner of your own a name for specs. MODULE may be a .py file's path.",
    ),
]
_ROUNDS = typer.Option("--rounds", metavar="N", parser=count, help="Such as 5000 or 1e6.")
Rounds = Annotated[int, _ROUNDS]
OptionalRounds = Annotated[int | None, _ROUNDS]
Alternate = Annotated[
    bool, typer.Option("--alternate", help="Update the players one after another.")
]
Start = Annotated[
    str | None,
    typer.Option(
        metavar="SPEC", help="Where the learners begin: random, uniform, nash or saved:path=DIR."
    ),
]
Until = Annotated[
    float | None,
    typer.Option(
        metavar="GAP",
        help="Stop at this exploitability (two-player constant-sum games) or CCE gap (others). "
        "With trigger-oftrl, at this EFCE or EFCCE gap.",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N", parser=count, help="At most this many, on large games. Default: all."
    ),
]
Device = Annotated[
    str,
    typer.Option(metavar="NAME", help="cpu, gpu, or jax:cpu to run the GPU's code without one."),
]
Track = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help=f"Also measure one of: {', '.join(TRACKABLE)}. Or your own: NAME=MODULE:FUNCTION.",
    ),
]
RecordEvery = Annotated[
    str | None,
    typer.Option(
        metavar="N",
        parser=lambda text: text if text.startswith("decade") else count(text),
        help="Keep history every N rounds, or at decade/N. Default: decade/20.",
    ),
]
Averaging = Annotated[
    str,
    typer.Option(metavar="best|own", help="The best of several averages, or each agent's own."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use this Dask cluster, as in tcp://host:8786."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results here.")]
CheckpointEvery = Annotated[
    float, typer.Option(metavar="SECONDS", help="How long to play between checkpoints.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AddRecall = Annotated[
    bool, typer.Option("--add-recall", help="Split infosets to give the game perfect recall.")
]
MaxNodes = Annotated[
    int | None,
    typer.Option(
        metavar="N", parser=count, help="Refuse a larger game tree. Default: what fits in memory."
    ),
]
Everything = Annotated[bool, typer.Option("--all", help="Print the strategy at every infoset.")]
