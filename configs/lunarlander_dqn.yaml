# LunarLander with its left-right mirror. It needs the extra: pip install ".[box2d]"
# No other settings that were tried did better than the defaults.
env: LunarLander-v3
method: equivariant
steps: 40_000
eval: {every: 2000, episodes: 10}
