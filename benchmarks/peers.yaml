# Stable-Baselines3's SAC with rl-zoo's settings (hyperparams/sac.yml; her.yml for Fetch).
# Keys under `settings` are arguments of stable_baselines3.SAC; the rest keep its defaults.
pendulum:
  {env: Pendulum-v1, level: -200, seeds: 5, steps: 6000, every: 250, settings: {learning_rate: 0.001}}
# rl-zoo has no entry for this one. Its 10,000 random steps for MuJoCo would only delay it.
reacher: {env: Reacher-v5, level: -4.5, seeds: 1, steps: 25000, every: 1000, episodes: 50}
# Both have rl-zoo's SAC for PickAndPlace. Its later TQC, with three layers of 512, needs a GPU.
fetch_push: &fetch
  env: gymnasium_robotics:FetchPush-v4
  measure: success
  level: 0.9
  seeds: 1
  steps: 10000
  every: 2000
  episodes: 20
  settings: {gamma: 0.95, learning_starts: 1000}
fetch_pick: {<<: *fetch, env: "gymnasium_robotics:FetchPickAndPlace-v4", steps: 15000, every: 3000}
ant: &walking
  {env: Ant-v5, seeds: 1, steps: 20000, every: 5000, episodes: 5, settings: {learning_starts: 10000}}
walker2d: {<<: *walking, env: Walker2d-v5}
