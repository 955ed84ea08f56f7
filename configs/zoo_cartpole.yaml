# The tuned DQN settings of RL Baselines3 Zoo for CartPole, exactly: plain DQN, with no symmetry.
env: CartPole-v1
method: none
steps: 50_000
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
  lr: 2.3e-3
  max_grad_norm: 10
  batch_size: 64
  buffer_size: 100_000
  warmup: 1000
  train_every: 256
  updates: 128
  target_every: 10
  tau: 1
  policy_tau: 1
  epsilon_start: 1
  epsilon_end: 0.04
  epsilon_steps: 8000  # 16% of the steps
  random_hold: 1
