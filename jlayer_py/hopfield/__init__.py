"""Hopfield networks: the networks, patterns for them, experiments and plots."""

from jlayer_py.hopfield import theory
from jlayer_py.hopfield.experiments import (
    Capacity,
    LoadCurve,
    NoiseCurve,
    capacity,
    recall_against_load,
    recall_against_noise,
)
from jlayer_py.hopfield.graded import GradedHopfieldNet, GradedRecall
from jlayer_py.hopfield.images import read_image
from jlayer_py.hopfield.lab import Lab
from jlayer_py.hopfield.memory import UnstablePatternWarning
from jlayer_py.hopfield.net import HopfieldNet, Recall
from jlayer_py.hopfield.patterns import letters, masked, noisy, orthogonal_patterns, random_patterns
from jlayer_py.hopfield.plots import (
    plot_bit_errors,
    plot_capacity,
    plot_energy,
    plot_load,
    plot_noise,
    plot_overlaps,
    plot_patterns,
    plot_recall,
    plot_weights,
)

__all__ = [
    "Capacity",
    "GradedHopfieldNet",
    "GradedRecall",
    "HopfieldNet",
    "Lab",
    "LoadCurve",
    "NoiseCurve",
    "Recall",
    "UnstablePatternWarning",
    "capacity",
    "letters",
    "masked",
    "noisy",
    "orthogonal_patterns",
    "plot_bit_errors",
    "plot_capacity",
    "plot_energy",
    "plot_load",
    "plot_noise",
    "plot_overlaps",
    "plot_patterns",
    "plot_recall",
    "plot_weights",
    "random_patterns",
    "read_image",
    "recall_against_load",
    "recall_against_noise",
    "theory",
]
