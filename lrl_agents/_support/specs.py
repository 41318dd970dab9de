"""Parses the short strings that name an agent or a built-in game, with its settings."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lrl_agents.errors import InputError, unknown_name


@dataclass(frozen=True)
class Spec:
    name: str
    settings: dict[str, str]

    def check_name(self, kind: str, names: Collection[str]) -> None:
        if self.name not in names:
            raise unknown_name(kind, self.name, names)

    def check_keys(self, keys: Collection[str]) -> None:
        for key in self.settings:
            if key not in keys:
                raise unknown_name(f"parameter of {self.name}", key, keys)

    def values(self) -> dict[str, Any]:
        """The settings, as booleans and numbers where they read as such."""
        return {key: _typed(text) for key, text in self.settings.items()}


def _typed(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return text


def parse_settings(text: str, whole: str) -> dict[str, str]:
    """Read `key=value,key=value`. A comma that starts no new key belongs to the value."""
    settings: dict[str, str] = {}
    for item in re.split(r",(?=\s*[\w-]+\s*=)", text) if text.strip() else []:
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals and value):
            raise InputError(f"Expected key=value in {whole!r}, not {item!r}.")
        if key in settings:
            raise InputError(f"{whole!r} sets {key} twice.")
        settings[key] = value
    return settings


def parse_agent(text: str) -> Spec:
    """Read `name` or `name:key=value,key=value`."""
    name, _, settings = text.partition(":")
    return Spec(name.strip().lower(), parse_settings(settings, text))
