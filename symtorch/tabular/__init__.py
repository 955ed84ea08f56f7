"""Q-learning and SARSA with the symmetric updates of Matei et al."""

from symtorch.rl.collecting.episode import Episode
from symtorch.tabular.cartpole import PaperSettings, Trials, cartpole_trials, paper_learner
from symtorch.tabular.learner import TabularLearner
from symtorch.tabular.settings import TabularSettings
from symtorch.tabular.states import States

__all__ = [
    "Episode",
    "PaperSettings",
    "States",
    "TabularLearner",
    "TabularSettings",
    "Trials",
    "cartpole_trials",
    "paper_learner",
]
