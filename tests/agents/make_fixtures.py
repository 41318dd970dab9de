"""Writes the saved agents that every later version must open. It never writes one again."""

import json
from pathlib import Path
from types import SimpleNamespace

from gymnasium.spaces import Discrete

import lrl_agents as lrl
import lrl_envs

FOLDER = Path(__file__).parent / "format1"


def foreign():
    env = SimpleNamespace(possible_agents=["a", "b"], action_space=lambda name: Discrete(2))
    return lrl_envs.Agent.for_env(env, "a", seed=0)


AGENTS = {
    "default": lambda: lrl.Agent("kuhn_poker", 0, seed=0),
    "cfr-plus": lambda: lrl_envs.Agent("kuhn_poker", 0, "cfr+", seed=0, batch=7),
    "foreign": foreign,
}


def play(agent, episodes=100):
    result = lrl_envs.play_episodes("kuhn_poker", [agent, lambda seen: 1], episodes, seed=0)
    return result.returns[:, 0].tolist()


if __name__ == "__main__":
    for name, make in AGENTS.items():
        if not (path := FOLDER / f"{name}.agent").exists():
            play(agent := make())
            agent.save(path)
            path.with_suffix(".json").write_text(json.dumps(play(agent)) + "\n")
