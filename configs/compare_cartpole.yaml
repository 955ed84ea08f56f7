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
  hidden: [64, 64]
  dueling: true
  n_step: 5
  cut_at_random: true
  lr: 4e-3
  tau: 0.1
  epsilon_end: 0.2
  warmup: 100
