import os

import pytest

from lrl_agents._runtime.device.function import COMPILER_OPTIONS


@pytest.fixture(scope="session")
def device():
    """LRL_TEST_DEVICE=gpu runs these tests on one."""
    return os.environ.get("LRL_TEST_DEVICE", "jax:cpu")


@pytest.fixture(autouse=True)
def _compile_quickly(device, monkeypatch):
    """These programs are too short for LLVM's optimisation to pay. A GPU gets the real thing."""
    if device == "jax:cpu":
        monkeypatch.setitem(COMPILER_OPTIONS, "xla_backend_optimization_level", 0)


@pytest.fixture(params=["padded", "in many pieces"])
def layout(request, monkeypatch):
    """The second is how large games are laid out."""
    if request.param != "padded":
        monkeypatch.setattr("lrl_agents._runtime.device.row_sums.FREE_PADDING", 0)
