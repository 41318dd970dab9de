"""Builds a saved run's learners again, so that it can go on."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from lrl_agents._support.arrays import Floats
from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents._support.state import OnDemand, part_of
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.fixed import FIXED_POLICY, FIXED_STRATEGY, FixedBehavior, FixedStrategy
from lrl_agents.learners.registry import LEARNERS, make_learner, parameters, registered_name
from lrl_agents.measures.history import Schedule
from lrl_agents.play.archive import Archive, stored_profile
from lrl_agents.play.engine import Engine, just_these_trackers
from lrl_agents.play.own_measures import CPU_SECONDS
from lrl_agents.play.seat_facts import keep_averaging, settings_of
from lrl_agents.play.seats import Seat
from lrl_agents.storage.saved_run import SavedRun

Facts = Mapping[str, Any]

_PYTHON_CODE = "It is Python code, whose state is not saved."


def _build(game: Game, player: int, name: str, settings: Facts) -> BoundLearner:
    strategy_set, name = game.strategy_sets[player], registered_name(name)
    if name == FIXED_STRATEGY:
        return FixedStrategy(strategy_set, strategy_set.center())
    if name == FIXED_POLICY:
        tree = treeplex_for("A policy", strategy_set)
        return FixedBehavior(tree, tree.uniform())
    if name not in LEARNERS:  # A save is never trusted to say what to import.
        raise InputError(
            f"Unknown agent {name!r}. If it is your own, register it first: "
            f"lrl.register({name!r}, ...) in Python, or --learner {name}=MODULE:CLASS."
        )
    given = {
        key: str(value)
        for key, value in settings.items()
        if key in parameters(name) and isinstance(value, str | int | float)
    }
    return make_learner(Spec(name, given), strategy_set, game.constants)


def _chosen_settings(facts: Facts) -> Facts:
    """The saved settings, without those that the old rule worked out for itself."""
    name, label = registered_name(facts["name"]), facts["label"]
    defaults = parameters(name) if name in LEARNERS else {}
    # A factory's label does not show what it chose, so its "auto" may have been overridden.
    from_spec = label.partition(":")[0].strip().lower() == name
    typed = parse_agent(label).settings if from_spec else {}
    left_to_the_rule = (None, "auto") if from_spec else (None,)
    return {
        key: value
        for key, value in facts["settings"].items()
        if key in typed or defaults.get(key) not in left_to_the_rule
    }


def _new_learner(game: Game, player: int, facts: Facts, record: Facts) -> BoundLearner:
    """With just the saved settings if the rule is the saved one, whatever the defaults are now."""
    name, revision, saved = facts["name"], facts["revision"], facts["settings"]

    def build(settings: Facts) -> BoundLearner:
        learner = _build(game, player, name, settings)
        if facts.get("start"):  # A start may add to the state, which the checkpoint then fills.
            names = f"start.{player}", f"start_behavior.{player}"
            stored = learner.strategy_set.from_declared
            learner.start_at(*(stored(record[name]) for name in names if name in record))
        learner.recognise(revision)
        return learner

    with suppress(InputError):  # Another revision may refuse what the old one chose.
        learner = build(saved)
        if learner.revision == revision and saved.items() <= settings_of(learner).items():
            return learner
    learner = build(_chosen_settings(facts))
    if learner.revision == revision:
        raise InputError(f"This version does not build it with the saved settings, {saved}.")
    return learner


def resumed_seat(game: Game, player: int, facts: Facts, saved: SavedRun, strategy: Floats) -> Seat:
    if not facts["resumable"]:
        raise InputError(_PYTHON_CODE)
    learner = _new_learner(game, player, facts, saved.record)
    if not learner.resumable:
        raise InputError(_PYTHON_CODE)
    keep_averaging(learner, facts["averaging"])
    if learner.revision != facts["revision"]:
        learner.restart_from(strategy)
    else:
        # What an oracle remembers only saves it time, and an older save may lack it.
        fresh = learner.state.on_demand()
        hints = {name: fresh[name] for name in fresh if name.endswith("oracle.0")}
        try:
            learner.state.restore(hints | part_of(saved.checkpoint, f"seat{player}"))
        except InputError as error:
            raise InputError(f"{error} If you changed the rule, raise its `revision`.") from None
        learner.strategy[:] = strategy
    return Seat(facts["label"], learner, facts["name"], facts.get("start"), facts.get("seed"))


def _changes(archive: Archive, seats: list[Seat]) -> list[dict[str, Any]]:
    players: dict[tuple[str, Any, Any], list[int]] = {}
    for player, (facts, seat) in enumerate(zip(archive.seat_facts(), seats, strict=True)):
        if archive.rounds and facts["revision"] != seat.learner.revision:
            key = seat.label, facts["revision"], seat.learner.revision
            players.setdefault(key, []).append(player)
    return [
        {
            "rounds": archive.rounds,
            "agent": label,
            "players": own,
            "old_revision": old,
            "new_revision": new,
            "note": f"The rule of {label} changed after round {archive.rounds:,}, from revision "
            f"{old} to {new}. The run went on under the new rule from its saved strategies and "
            "sums, so it differs from a run under either rule alone.",
        }
        for (label, old, new), own in players.items()
    ]


def resumed_engine(archive: Archive, threads: int | None, device: str) -> Engine:
    """An engine at the saved round. It is the saved one, bit for bit, unless a rule has changed."""
    game, checkpoint, seats = archive.game, archive.saved.checkpoint, []
    strategies = game.split(stored_profile(game, checkpoint["strategies"]))
    for player, facts in enumerate(archive.seat_facts()):
        try:
            seats.append(resumed_seat(game, player, facts, archive.saved, strategies[player]))
        except InputError as error:
            raise InputError(
                f"This run can be read but not resumed, because of {facts['label']}. {error}"
            ) from None
    del strategies
    alternate = archive.saved.facts["alternate"]
    trackers = just_these_trackers(game, seats, archive.tracked, alternate)
    engine = Engine(game, seats, trackers, alternate, threads, device)
    sums = {
        name: partial(checkpoint.__getitem__, name) for name in checkpoint if name != "strategies"
    }
    engine.go_on_from(OnDemand(sums))
    unknown = math.nan if archive.rounds else 0.0
    engine.cpu_seconds = (archive.result("measures") or {}).get(CPU_SECONDS) or unknown
    engine.marks.follow(Schedule.of(archive.result("record_every")))
    engine.marks.start_with(archive.history_rows())
    engine.seconds, engine.changes = archive.seconds, archive.changes + _changes(archive, seats)
    return engine
