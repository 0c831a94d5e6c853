"""Layers in continuous time."""

from jlayer_py.dynamics.solve import Trajectory, integrate
from jlayer_py.dynamics.system import IntegrationError

__all__ = ["IntegrationError", "Trajectory", "integrate"]
