# Q-learning on a grid over Gymnasium's CartPole, with and without its mirror.
experiment: tabular
env: CartPole-v1
grid:
  - [-1.6, 0, 1.6]
  - [-1, 0, 1]
  - [-0.14, -0.07, -0.02, 0.02, 0.07, 0.14]
  - [-1.2, -0.6, -0.15, 0.15, 0.6, 1.2]
sweep:
  method: [none, orbit, copy]
seeds: 10
steps: 100_000
eval: {every: 5000, episodes: 5}
agent: {lr: 1, lr_decay: 0.5, gamma: 0.99, epsilon_steps: 30_000}
