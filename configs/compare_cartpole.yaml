# Does symmetry help on CartPole? The four methods, on 20 seeds each, with equal updates.
env: CartPole-v1
sweep:
  method: [none, random, orbit, equivariant]
seeds: 20
out: runs/compare_cartpole
steps: 5000
eval: {every: 250, episodes: 10}
agent:
  hidden: [128, 128]
  dueling: false
  n_step: 5
  lr: 1e-3
  tau: 0.02
  warmup: 100
  epsilon_steps: 1000
