# highway-env, in which the other cars may come in any order. It needs: pip install ".[highway]"
env: highway-fast-v0
method: equivariant
steps: 2000
eval: {every: 250, episodes: 5, threshold: 22}
agent:
  hidden: [64, 64]
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 2e-3
  policy_tau: 0.01
  warmup: 100
  epsilon_steps: 500
  epsilon_end: 0.1
