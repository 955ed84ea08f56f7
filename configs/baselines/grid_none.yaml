# The best settings without symmetry, by the search that tuned ../grid_dqn.yaml.
env: symtorch/GridGoal-v0
method: none
steps: 30_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: true
  gamma: 0.8
  n_step: 2
  lr: 1e-3
  tau: 0.05
  epsilon_steps: 1000
  epsilon_end: 0.3
