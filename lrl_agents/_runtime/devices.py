"""The names of the places where rounds can be played."""

import re
from importlib.util import find_spec
from typing import Any

from lrl_agents.errors import InputError, unknown_name

CPU = "cpu"
_EXTRA = 'Install the extra: pip install "lrl-agents[gpu]"'


def device_name(name: object) -> str:
    """`name` in its usual spelling."""
    if name == CPU:
        return CPU
    spelled = name.strip().lower() if isinstance(name, str) else repr(name)
    spelled = re.sub(r"^(jax:)?(cuda|gpu)\b", "gpu", spelled)
    if not re.fullmatch(r"cpu|jax:cpu|gpu(:[0-9]{1,4})?", spelled):
        raise unknown_name("device", spelled, (CPU, "gpu", "gpu:1", "jax:cpu"))
    return spelled


def checked_device(name: object) -> str:
    """`device_name`, if that device can be used now."""
    if (spelled := device_name(name)) != CPU:
        jax_device(spelled)
    return spelled


def jax_device(name: str) -> Any:
    if find_spec("jax") is None:
        raise InputError(f"The device {name} needs JAX. {_EXTRA}")
    import jax

    platform, _, number = name.removeprefix("jax:").partition(":")
    try:
        found = jax.devices(platform)
    except RuntimeError as error:
        raise InputError(
            f"JAX finds no {platform.upper()}. A GPU needs its driver and JAX's plugin for it. "
            f"{_EXTRA}. The device jax:cpu runs the same code without one. JAX says: {error}"
        ) from None
    if int(number or 0) >= len(found):
        raise InputError(f"There is no {name}: JAX finds {len(found)}, numbered from 0.")
    return found[int(number or 0)]
