import os

import pytest


@pytest.fixture(scope="session")
def device():
    """LRL_TEST_DEVICE=gpu runs these tests on one."""
    return os.environ.get("LRL_TEST_DEVICE", "jax:cpu")


@pytest.fixture(params=["padded", "in many pieces"])
def layout(request, monkeypatch):
    """The second is how large games are laid out."""
    if request.param != "padded":
        monkeypatch.setattr("lrl_agents._runtime.device.row_sums.FREE_PADDING", 0)
