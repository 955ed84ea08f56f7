# The tuned DQN settings of RL Baselines3 Zoo for Acrobot, which it also uses for LunarLander.
env: Acrobot-v1
method: none
steps: 100_000
eval: {every: 5000}
agent:
  hidden: [256, 256]
  layer_norm: false
  bins: 1
  dueling: false
  double: false
  scale_inputs: false
  scale_values: false
  n_step: 1
  gamma: 0.99
  lr: 6.3e-4
  max_grad_norm: 10
  batch_size: 128
  buffer_size: 50_000
  warmup: 0
  train_every: 4
  updates: 4
  target_every: 250
  tau: 1
  policy_tau: 1
  epsilon_start: 1
  epsilon_end: 0.1
  epsilon_steps: 12_000  # 12% of the steps
  random_hold: 1
