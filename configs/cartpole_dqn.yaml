# CartPole with its left-right mirror. `make train` runs this.
env: CartPole-v1
method: equivariant
steps: 8000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: true
  warmup: 100
  epsilon_steps: 500
  n_step: 5
  epsilon_end: 0.2
