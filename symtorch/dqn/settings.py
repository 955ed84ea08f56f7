"""The settings of DQN."""

from symtorch.rl.settings import ValueSettings


class DQNSettings(ValueSettings):
    """docs/reference/config.md describes each setting. Intervals count environment steps."""

    dueling: bool = False
    double: bool = True
    bfloat16: bool | None = None
    wait_for_reward: bool = True
