# FetchPickAndPlace, seen from the block. The fingers cannot turn, so only shifts and two mirrors
# hold. It needs the `robotics` extra.
env: FetchPickAndPlace-v4
wrappers:  # drop the block's angles and spin
  - entry_point: symtorch.envs.drop_observation:DropObservation
    kwargs: {entries: {observation: [11, 12, 13, 17, 18, 19]}}
steps: 21_000
eval: {every: 1500, episodes: 30, measure: success}
agent:
  gamma: 0.95
  n_step: 1
  bins: 21
  quotient_views: 1  # mirrors are flipped away, which costs no more work than none
  critics: 1
  entropy_in_target: false
  warmup: 300
  train_every: 2
  updates: 16
  policy_delay: 4
  lr: 2e-3
  weight_decay: 0.1
  tau: 0.1
  policy_tau: 0.001
  hindsight_redraws: 1
  epsilon_start: 0.25
  epsilon_end: 0.25
  random_hold: 3
