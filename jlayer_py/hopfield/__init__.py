"""Hopfield networks: the networks, patterns for them, experiments and plots."""

from jlayer_py.hopfield.memory import UnstablePatternWarning

__all__ = [
    "UnstablePatternWarning",
]
