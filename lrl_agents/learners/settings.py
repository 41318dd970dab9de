"""Checks and defaults for the settings that several built-in rules have."""

from lrl_agents.errors import positive
from lrl_agents.learners.rule import Rule


def check_step(eta: object, *words: str) -> None:
    if eta not in words:
        positive("eta", eta, *words)


def set_default_average(rule: Rule, adapts: bool) -> None:
    """A published step size comes with the published, plain average."""
    if rule.average is None:
        vars(rule)["average"] = "auto" if adapts else 0.0
