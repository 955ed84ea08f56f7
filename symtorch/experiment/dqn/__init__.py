"""DQN runs: their config, the training of a stack of seeds, and what is done with the results."""
