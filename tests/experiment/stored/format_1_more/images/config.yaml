experiment: dqn
seeds: 1
out: null
resume: false
device: auto
workers: null
sweep: {}
launcher: local
ray_address: null
env: tests.toy_tasks:PointAtTheLight-v0
env_kwargs: {}
symmetry:
  generators:
  - obs:
      image:
        flip: 1
      ignore: {}
    action:
      swap:
      - 0
      - 1
check: true
tolerance: null
method: auto
steps: 40
num_envs: 2
log_every: 250
checkpoint_seconds: 60.0
eval:
  every: 20
  episodes: 2
  threshold: null
agent:
  architecture: auto
  hidden:
  - 2
  dueling: true
  scale_inputs: true
  scale_values: true
  gamma: 0.99
  n_step: 3
  double: true
  target_every: 1
  tau: 0.02
  lr: 0.001
  max_grad_norm: 10.0
  batch_size: 4
  warmup: 10
  train_every: 8
  updates: 8
  buffer_size: 32
  prioritised: false
  priority_alpha: 0.6
  priority_beta: 0.5
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_steps: 1000
  random_hold: 1.0
