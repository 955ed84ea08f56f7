# The best settings without symmetry, by the search that tuned ../highway_dqn.yaml.
env: highway-fast-v0
env_kwargs:
  config:
    action: {type: DiscreteMetaAction, longitudinal: false}
    right_lane_reward: 0
    vehicles_count: 10
    observation: {type: Kinematics, features_range: {x: [-200, 200]}}
method: none
steps: 6000
eval: {every: 1000, episodes: 8, threshold: 20}
agent:
  hidden: [128, 128]
  layer_norm: false
  robust_inputs: false
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 8e-3
  policy_tau: 0.01
  warmup: 50
  updates: 4
  epsilon_end: 0.1
  epsilon_steps: 1500
