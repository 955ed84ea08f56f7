# Does the modified SARSA of Matei et al. fail less under other values of the omitted constants?
experiment: paper_cartpole
seeds: 10
figures: false
log_every: 30
sweep:
  cartpole.time_step: [0.01, 0.02]
  cartpole.force: [1, 10, 20]
  cartpole.failure_reward: [-100, -10_000]
  cartpole.start_noise: [0.001, 0.05]
  agent.lr: [0.2, 0.6]
  agent.gamma: [0.9, 0.99]
  agent.epsilon_decay: [0.5, 0.999]
