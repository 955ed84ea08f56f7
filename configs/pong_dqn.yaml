# Pong from pixels, with the preprocessing of Mnih et al. It needs the extra: pip install ".[atari]"
env: ALE/Pong-v5
env_kwargs: {frameskip: 1}  # AtariPreprocessing skips the frames
wrappers:
  - {entry_point: "gymnasium.wrappers:AtariPreprocessing", kwargs: {frame_skip: 4}}
  - {entry_point: "gymnasium.wrappers:FrameStackObservation", kwargs: {stack_size: 4}}
  - {entry_point: "gymnasium.wrappers:ClipReward", kwargs: {min_reward: -1, max_reward: 1}}
method: none
steps: 1_000_000
log_every: 2000
eval:
  every: 50_000
  episodes: 4
  max_steps: 27_000
  wrappers:  # as above, with the game's own score
    - {entry_point: "gymnasium.wrappers:AtariPreprocessing", kwargs: {frame_skip: 4}}
    - {entry_point: "gymnasium.wrappers:FrameStackObservation", kwargs: {stack_size: 4}}
agent:
  hidden: [512]
  dueling: false
  double: false
  lr: 1.5e-4
  batch_size: 32
  buffer_size: 1_000_000
  warmup: 5000
  train_every: 4
  updates: 1
  target_every: 1000
  tau: 1
  epsilon_steps: 50_000
  epsilon_end: 0.01
