"""The built-in learners by name."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from lrl_agents._support.specs import Spec, parse_agent
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.blum_mansour import bm_mwu, bm_oftrl
from lrl_agents.learners.cfr import CFR
from lrl_agents.learners.cmwu import ClairvoyantMWU
from lrl_agents.learners.fixed import BestResponse, Uniform
from lrl_agents.learners.lrl_oftrl import barrier_oftrl, lrl_oftrl
from lrl_agents.learners.ogda import OGDA
from lrl_agents.learners.omwu import OMWU
from lrl_agents.learners.wrapper import Embedded
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.embedded import EmbeddedSet
from lrl_agents.sets.oracle_set import as_set
from lrl_agents.sets.theorem_bounds import GameConstants

LEARNERS: dict[str, Callable[..., BoundLearner]] = {
    "lrl-oftrl": lrl_oftrl,
    "cfr": CFR,
    "cfr+": partial(CFR, negative=0.0, average=1.0),
    "dcfr": partial(CFR, alpha=1.5, negative=0.5, average=2.0),
    "pcfr+": partial(CFR, negative=0.0, optimistic=True, average=2.0),
    "pdcfr+": partial(CFR, alpha=2.3, negative=0.0, optimistic=True, average=5.0),
    "omwu": OMWU,
    "cmwu": ClairvoyantMWU,
    "ogda": OGDA,
    "barrier-oftrl": barrier_oftrl,
    "bm-oftrl": bm_oftrl,
    "bm-mwu": bm_mwu,
    "uniform": Uniform,
    "best-response": BestResponse,
}


@cache
def parameters(name: str) -> dict[str, object]:
    """The keys that a spec of this learner may set, with their defaults."""
    return {
        key: parameter.default
        for key, parameter in inspect.signature(LEARNERS[name]).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and key != "constants"
    }


def make_learner(
    spec: str | Spec,
    strategy_set: StrategySet,
    constants: Callable[[], GameConstants] | None = None,
) -> BoundLearner:
    """Build the learner that `spec` names. Only `eta=theory` calls `constants`."""
    spec = parse_agent(spec) if isinstance(spec, str) else spec
    spec.check_name("agent", LEARNERS)
    defaults = parameters(spec.name)
    spec.check_keys(defaults)
    settings = spec.values()
    build, strategy_set = LEARNERS[spec.name], as_set(strategy_set)
    wants_constants = "constants" in inspect.signature(build).parameters
    if constants and wants_constants and (defaults | settings)["eta"] == "theory":
        settings["constants"] = constants()
    learner = build(strategy_set.standard, **settings)
    learner = Embedded(strategy_set, learner) if isinstance(strategy_set, EmbeddedSet) else learner
    known = settings.get("constants")
    learner.rebuild = partial(make_learner, spec, strategy_set, known and partial(replace, known))
    return learner
