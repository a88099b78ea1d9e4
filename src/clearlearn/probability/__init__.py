"""Distributions, joint tables, maximum likelihood and information.

Read ``discrete`` and ``normal`` first. ``joint``, ``likelihood`` and ``information`` stand alone.
"""

from clearlearn.probability.discrete import Bernoulli, Categorical
from clearlearn.probability.distribution import Estimate
from clearlearn.probability.information import conditional_entropy, entropy, information_gain
from clearlearn.probability.joint import JointTable
from clearlearn.probability.likelihood import maximum_likelihood
from clearlearn.probability.normal import MultivariateNormal, Normal

__all__ = [
    "Bernoulli",
    "Categorical",
    "Estimate",
    "JointTable",
    "MultivariateNormal",
    "Normal",
    "conditional_entropy",
    "entropy",
    "information_gain",
    "maximum_likelihood",
]
