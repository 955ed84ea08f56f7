# CartPole with its left-right mirror. `make train` runs this.
env: CartPole-v1
method: equivariant
steps: 10_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [128, 128]
  dueling: false
  gamma: 0.95
  n_step: 1
  lr: 2e-3
  tau: 0.005
  warmup: 200
  epsilon_steps: 1000
