"""A single-file DQN in CleanRL's style. The three lines marked `# symtorch` add the symmetry."""

import copy
import sys

import gymnasium
import torch
from torch import nn

import symtorch  # symtorch

STEPS = int(sys.argv[1]) if sys.argv[1:] else 15_000
WARMUP, BATCH, GAMMA = 200, 64, 0.99

torch.manual_seed(0)
env = gymnasium.make("CartPole-v1")
augment = symtorch.RandomAugment(symtorch.known_symmetry(env))  # symtorch

q = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
target = copy.deepcopy(q).requires_grad_(False)
optimiser = torch.optim.Adam(q.parameters(), lr=1e-3)
replay = {
    "obs": torch.zeros(STEPS, 4),
    "action": torch.zeros(STEPS, dtype=torch.int64),
    "reward": torch.zeros(STEPS),
    "next_obs": torch.zeros(STEPS, 4),
    "terminated": torch.zeros(STEPS, dtype=torch.bool),
}

obs, _ = env.reset(seed=0)
returns = [0.0]
for step in range(STEPS):
    epsilon = max(0.05, 1 - step / 2000)
    values = torch.rand(2) if torch.rand(()) < epsilon else q(torch.as_tensor(obs))
    action = int(values.argmax())
    next_obs, reward, terminated, truncated, _ = env.step(action)
    for name, value in zip(replay, (obs, action, reward, next_obs, terminated), strict=True):
        replay[name][step] = torch.as_tensor(value)
    obs = next_obs
    returns[-1] += float(reward)
    if terminated or truncated:
        obs, _ = env.reset()
        returns.append(0.0)

    if step >= WARMUP:
        rows = torch.randint(step + 1, (BATCH,))
        batch = {name: column[rows] for name, column in replay.items()}
        batch = augment(batch)  # symtorch

        future = target(batch["next_obs"]).amax(1) * ~batch["terminated"]
        chosen = q(batch["obs"]).gather(1, batch["action"][:, None])[:, 0]
        loss = nn.functional.mse_loss(chosen, batch["reward"] + GAMMA * future)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    if step % 100 == 0:
        target.load_state_dict(q.state_dict())

print(f"Mean return of the last 10 episodes: {torch.tensor(returns[-11:-1]).mean():.0f}")
