# Does symmetry help on CartPole? The four methods, on 20 seeds each, with equal updates.
env: CartPole-v1
sweep:
  method: [none, random, orbit, equivariant]
seeds: 20
out: runs/compare_cartpole
steps: 5000
eval: {every: 250, episodes: 10}
# The best settings without symmetry, so that the comparison does not flatter it.
agent:
  hidden: [128, 128]
  dueling: false
  gamma: 0.95
  n_step: 1
  lr: 1e-3
  tau: 0.05
  warmup: 200
  epsilon_steps: 300
