"""Optimisation by Hopfield networks: Max-Cut, and quadratic functions of zeros and ones."""

from jlayer_py.optimize.cut import max_cut
from jlayer_py.optimize.qubo import minimize_qubo

__all__ = ["max_cut", "minimize_qubo"]
