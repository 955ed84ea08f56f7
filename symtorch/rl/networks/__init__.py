"""The networks that DQN and SAC share: their inputs, their values and their optimiser."""
