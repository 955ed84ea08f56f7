# The tasks of `python -m benchmarks study`. An entry has:
#
#   title, group  the figure's labels: the task, and its symmetry in a few words
#   order         for the orbits of a table, their mean size, which stands for the size of the group
#   tuned         whether any setting, or any default, was chosen on this task
#   ours          whether we wrote the task
#   measure       `threshold` (the default) compares the steps to solve and stay solved, and needs
#                 eval.threshold. `curve` compares the steps to the score at which the worse side ends
#   seeds         how many, from 4000 up
#   config, set   a config file, and keys that are laid over it for every method
#   methods       what `method=auto` takes first, and the baseline `none` among the rest. Each may
#                 have keys of its own: `config`, `seeds`, or any key of a config, such as `steps`.
#                 A name that is no method needs `method`

# DQN, with the shipped configs

cartpole:
  title: CartPole
  group: a mirror
  tuned: true
  seeds: 10
  config: configs/cartpole_dqn.yaml
  methods:
    equivariant:
    quotient:
    orbit:
    random:
    none: {config: configs/baselines/cartpole_none.yaml}

acrobot:
  title: Acrobot
  group: a mirror
  tuned: true
  seeds: 10
  config: configs/acrobot_dqn.yaml
  methods:
    equivariant:
    quotient: {seeds: 5}
    orbit: {seeds: 5}
    random: {seeds: 5}
    none: {config: configs/baselines/acrobot_none.yaml}

lunarlander:
  title: LunarLander
  group: a mirror
  tuned: true
  seeds: 10
  config: configs/lunarlander_dqn.yaml
  methods:
    equivariant:
    quotient: {seeds: 5}
    orbit: {seeds: 5}
    random: {seeds: 5}
    none: {config: configs/baselines/lunarlander_none.yaml}

grid:
  title: Grid world
  group: the square's 8
  tuned: true
  ours: true
  seeds: 5
  config: configs/grid_dqn.yaml
  methods:
    equivariant:
    quotient:
    orbit:
    random:
    none: {config: configs/baselines/grid_none.yaml}

reach:
  title: Reach
  group: shifts, and the square's 8
  tuned: true
  ours: true
  seeds: 5
  config: configs/reach_dqn.yaml
  methods:
    quotient:
    random: {seeds: 3, steps: 6000, eval.every: 250}
    none: {config: configs/baselines/reach_none.yaml}

dispatch:
  title: Dispatch
  group: 10! orders of the servers
  tuned: true
  ours: true
  seeds: 5
  config: configs/dispatch_dqn.yaml
  methods:
    equivariant:
    quotient: {config: configs/baselines/dispatch_none.yaml, steps: 6000, eval.every: 250}
    random: {config: configs/baselines/dispatch_none.yaml}
    none: {config: configs/baselines/dispatch_none.yaml}

# DQN, with the defaults

breakout:
  title: MinAtar Breakout
  group: a mirror
  tuned: false
  measure: curve
  seeds: 5
  set: {env: MinAtar/Breakout-v1, steps: 6000, eval.every: 500, eval.episodes: 30}
  methods: &every_method {equivariant: , quotient: , orbit: , random: , none: }

minigrid:
  title: MiniGrid Empty-Random
  group: a mirror
  tuned: false
  measure: curve
  seeds: 10
  set: {env: MiniGrid-Empty-Random-6x6-v0, steps: 2500, eval.every: 250}
  methods: *every_method

double_pendulum:
  title: InvertedDoublePendulum, 5 forces
  group: a mirror
  tuned: false
  measure: curve
  seeds: 5
  set:
    env: InvertedDoublePendulum-v5
    wrappers: [{entry_point: "gymnasium.wrappers:DiscretizeAction", kwargs: {bins: 5}}]
    symmetry:
      generators: [{obs: {negate: [0, 1, 2, 5, 6, 7, 8]}, action: {permute: [4, 3, 2, 1, 0]}}]
      tolerance: 1e-5
    steps: 10000
    eval.episodes: 5
  methods: *every_method

reacher_dqn:
  title: Reacher, 9 torques
  group: a mirror, quarter turns
  tuned: false
  measure: curve
  seeds: 5
  set:
    env: Reacher-v5
    wrappers: [{entry_point: "gymnasium.wrappers:DiscretizeAction", kwargs: {bins: 3}}]
    symmetry:
      generators:
        - {obs: {negate: [2, 3, 5, 6, 7, 9]}, action: {permute: [8, 7, 6, 5, 4, 3, 2, 1, 0]}}
        - {obs: {rotate: {pairs: [[0, 2], [4, 5], [8, 9]], degrees: 90}}, action: {}}
    steps: 8000
    eval.episodes: 20
  methods: *every_method

# Tables

taxi:
  title: Taxi, a table
  group: 3,000 pairs in 2,312 orbits
  order: 1.298
  tuned: false
  measure: curve
  seeds: 5
  set: {experiment: tabular, env: Taxi-v4, symmetry: orbits, steps: 200000, eval.every: 10000, eval.episodes: 30}
  methods: {copy: , orbit: , none: }

tabular_cartpole:
  title: CartPole, a table
  group: a mirror
  tuned: true
  measure: curve
  seeds: 5
  config: configs/tabular_cartpole.yaml
  methods: {copy: , orbit: , none: }

open_grid:
  title: Open grid, a table
  group: the square's 8
  order: 8
  tuned: true
  ours: true
  seeds: 5
  config: configs/open_grid_orbits.yaml
  methods: {copy: , orbit: , none: }

# SAC, with the shipped configs

pendulum:
  title: Pendulum
  group: a mirror
  tuned: true
  seeds: 10
  config: configs/pendulum_sac.yaml
  methods: {random: , equivariant: , quotient: , orbit: , none: }

reacher:
  title: Reacher
  group: all turns, a mirror
  tuned: true
  seeds: 10
  config: configs/reacher_sac.yaml
  methods:
    quotient:
    equivariant: {seeds: 3, steps: 4000, eval.every: 500}
    orbit: {seeds: 3, steps: 4000, eval.every: 500}
    random: {seeds: 3, steps: 5000, eval.every: 500}
    none:  # These three settings suit it better.
      {agent.policy_tau: 0.01, agent.weight_decay: 0, agent.target_entropy: -0.5,
       steps: 10000, eval.every: 500, eval.episodes: 50}

fetch_push:
  title: FetchPush
  group: turns, shifts, a mirror
  tuned: true
  seeds: 5
  config: configs/fetch_push_sac.yaml
  methods:
    quotient: {seeds: 10, steps: 6000}
    all_entries: {method: quotient, wrappers: [], seeds: 3, steps: 6000, eval.every: 1000}
    random: {seeds: 3, steps: 10000, eval.every: 2500}
    none: {seeds: 3, steps: 30000, eval.every: 2500}

fetch_pick:
  title: FetchPickAndPlace
  group: shifts, two mirrors
  tuned: true
  seeds: 5
  config: configs/fetch_pick_sac.yaml
  methods:
    quotient:
    all_entries: {method: quotient, wrappers: [], seeds: 3}
    random: {seeds: 3, eval.every: 3000}
    none: {seeds: 3, eval.every: 3000}

walker:
  title: Walker2d
  group: a mirror
  tuned: true
  measure: curve
  seeds: 5
  config: configs/walker_sac.yaml
  methods: {random: , equivariant: , quotient: {seeds: 3}, orbit: {seeds: 3}, none: }

ant:
  title: Ant
  group: a mirror
  tuned: true
  measure: curve
  seeds: 3
  config: configs/ant_sac.yaml
  methods:
    random:
    equivariant:
    quotient:
    orbit:
    all_entries: {method: equivariant, env_kwargs: {}}
    none:

# SAC, with the defaults

lander_sac:
  title: LunarLander, continuous
  group: a mirror
  tuned: false
  measure: curve
  seeds: 5
  set: {env: LunarLanderContinuous-v3, steps: 20000, eval.every: 1000, eval.episodes: 5}
  methods: &every_sac_method {random: , equivariant: , quotient: , orbit: , none: }

double_pendulum_sac:
  title: InvertedDoublePendulum
  group: a mirror
  tuned: false
  measure: curve
  seeds: 5
  set: {env: InvertedDoublePendulum-v5, steps: 8000, eval.every: 500, eval.episodes: 5}
  methods: *every_sac_method

point_maze:
  title: PointMaze, open
  group: shifts, and the square's 8
  tuned: false
  measure: curve
  seeds: 5
  set: {env: PointMaze_Open-v3, steps: 7000, eval.every: 250, eval.episodes: 10}
  methods: {quotient: , random: , none: }

# Driving

highway:
  title: highway-env, steering
  group: orders of 4 cars, a mirror
  tuned: true
  measure: curve
  seeds: 20
  config: configs/highway_dqn.yaml
  # Telling a policy from the threshold can take ten times the steps of its training.
  set: {eval.threshold: null}
  methods:
    equivariant:
    quotient: {seeds: 5, config: configs/baselines/highway_none.yaml, steps: 3000}
    random: {seeds: 5, config: configs/baselines/highway_none.yaml, steps: 3000}
    none: {config: configs/baselines/highway_none.yaml, steps: 3000}

# Legged robots

go2:  # The config says where to get the model.
  title: Go2, speed commands
  group: a mirror
  tuned: true
  ours: true
  seeds: 4
  config: configs/quadruped_sac.yaml
  set: {experiment: sac}
  methods:
    random:
    equivariant:
    quotient: {seeds: 3}
    orbit: {seeds: 3}
    none:
