# FetchPush, seen from the block with the goal on the x axis. It needs the `robotics` extra.
env: FetchPush-v4
wrappers:  # drop the block's angles and spin, and the fingers, which are locked
  - entry_point: symtorch.envs.drop_observation:DropObservation
    kwargs: {entries: {observation: [9, 10, 11, 12, 13, 17, 18, 19, 23, 24]}}
steps: 4000
eval: {every: 500, episodes: 40, measure: success}
agent:
  gamma: 0.97
  n_step: 1
  bins: 31
  batch_size: 96
  critics: 1
  entropy_in_target: false
  warmup: 300
  train_every: 2
  updates: 16
  policy_delay: 4
  lr: 2e-3
  weight_decay: 0.1
  tau: 0.1
  policy_tau: 0.0003
  target_entropy: 0
  hindsight_redraws: 1
  epsilon_start: 0.2
  epsilon_end: 0.2
  random_hold: 2
