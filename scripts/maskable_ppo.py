"""Trains MaskablePPO against LRL-OFTRL, which learns too, and plots both exact exploitabilities.

It needs `pip install sb3-contrib`, which brings PyTorch.
"""

import argparse

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

import lrl_agents as lrl
import lrl_envs


class Sb3Env(VecEnv):
    """Stable-Baselines3 has a vector interface of its own. The masks go by `action_masks`."""

    def __init__(self, env):
        self.env = env
        space = env.single_observation_space["observation"]
        super().__init__(env.num_envs, space, env.single_action_space)

    def reset(self):
        observations, _ = self.env.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations["observation"]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, done, _, _ = self.env.step(self.actions)
        return observations["observation"], rewards, done, [{} for _ in done]

    def env_method(self, name, indices=None):
        return getattr(self.env, name)()

    def get_attr(self, name, indices=None):
        return [getattr(self.env, name)] * self.num_envs

    def set_attr(self, name, value, indices=None):
        setattr(self.env, name, value)

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs

    def close(self):
        self.env.close()


@torch.no_grad()
def probabilities(seen):
    vectors, _ = model.policy.obs_to_tensor(seen["observation"])
    return model.policy.get_distribution(vectors, seen["action_mask"]).distribution.probs


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="leduc_poker")
parser.add_argument("--steps", type=int, default=2_000_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="maskable_ppo.png")
arguments = parser.parse_args()

game = lrl.load_game(arguments.game)
env = lrl_envs.vector_env(game, "lrl-oftrl", 256, player_id="random", autoreset_mode="SameStep")
model = MaskablePPO(
    "MlpPolicy",
    Sb3Env(env),
    learning_rate=1e-3,
    n_steps=32,
    batch_size=1024,
    n_epochs=4,
    gamma=1.0,
    ent_coef=0.1,  # Without it PPO tends to pure strategies, which are easy to exploit.
    seed=arguments.seed,
)

rows = []
while model.num_timesteps < arguments.steps:
    model.learn(arguments.steps // 50 or 1, reset_num_timesteps=False)
    network = lrl.evaluate(game, lrl_envs.as_policy(game, probabilities))
    opponent = lrl.evaluate(game, [agent.average_policy() for agent in env.opponents])
    rows.append((model.num_timesteps, network.exploitability, opponent.exploitability))
    print("{:>9,} steps: MaskablePPO {:.4f}, LRL-OFTRL {:.4f}".format(*rows[-1]), flush=True)

steps, *curves = np.transpose(rows)
figure = Figure(figsize=(6.4, 4), dpi=110, layout="constrained")
axes = figure.subplots()
for label, curve in zip(("MaskablePPO, current", "LRL-OFTRL, average"), curves, strict=True):
    axes.plot(steps, curve, label=label)
axes.set(xlabel="Steps of PPO", ylabel="Exact exploitability", ylim=(0, None))
axes.set_title(arguments.game, parse_math=False)
axes.xaxis.set_major_formatter(EngFormatter())
axes.legend()
figure.savefig(arguments.out)
