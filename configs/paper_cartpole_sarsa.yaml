# Tables III and IV and Figures 3 and 4 of Matei et al.: 3 action spaces x 2 algorithms.
experiment: paper_cartpole
seeds: 100 # trials
episodes: 300
episode_steps: 1000

# The paper states none of the constants below. They are one set for all six cells, fitted to its
# failure counts on seeds from 10000 up.
cartpole:
  time_step: 0.0085 # seconds
  force: 17 # newtons for an action of 1
  failure_reward: -3000
  start: [0, 0, 0, 0.01]
  start_noise: 0.001
agent:
  lr: 0.7
  gamma: 0.99
  epsilon_decay: 0.98 # the paper's ε; k counts the steps of a trial
  initial_q: 0
  ties: first
