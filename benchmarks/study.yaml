# The tasks of `python -m benchmarks study`. An entry has:
#
#   title, group  the figure's labels: the task, and its symmetry in a few words
#   order         the group's size, only where the runs cannot tell it (orbits of a table)
#   tuned         whether any setting, or any default, was chosen on this task
#   ours          whether we wrote the task
#   measure       `threshold` (the default) compares the steps to solve and stay solved, and needs
#                 eval.threshold. `curve` compares the steps to the score at which the worse side ends
#   seeds         how many, from 4000 up
#   config, set   a config file, and keys that are laid over it for every method
#   methods       the default first, and the baseline `none` among the rest. Each may have keys of
#                 its own: `config`, `seeds`, or any key of a config, such as `steps`. A name that is
#                 no method needs `method`

# DQN, with the shipped configs

cartpole:
  title: CartPole
  group: a mirror
  tuned: true
  seeds: 10
  config: configs/cartpole_dqn.yaml
  methods:
    equivariant:
    quotient: {seeds: 5}
    orbit: {seeds: 5}
    random: {seeds: 5}
    none: {config: configs/baselines/cartpole_none.yaml}

# DQN, with the defaults

# Tables

# SAC

# Driving

# Legged robots
