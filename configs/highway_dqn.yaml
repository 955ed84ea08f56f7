# highway-env, steering alone: the other cars come in any order, and the road has a mirror.
env: highway-fast-v0
env_kwargs:
  config:
    # With a brake, slowing down at once earns most of the return, without a look at any car.
    action: {type: DiscreteMetaAction, longitudinal: false}
    right_lane_reward: 0  # which would break the mirror
    # These two halve the cost of a step. DQN scales the entries that have no range.
    vehicles_count: 10
    observation: {type: Kinematics, features_range: {x: [-200, 200]}}
method: equivariant
steps: 1500
log_every: 100
eval: {every: 300, episodes: 8, threshold: 20}
agent:
  hidden: [64, 64]
  pooling: softmax
  layer_norm: false
  robust_inputs: false
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 8e-3
  policy_tau: 0.01
  warmup: 50
  epsilon_end: 0.1
  epsilon_steps: 1500
