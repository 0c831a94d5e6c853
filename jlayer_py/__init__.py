"""Write one unit as a plain class, wire units with relations, and get a compiled layer."""

from jlayer_py.compiler.runtime.pool import get_num_threads, set_num_threads
from jlayer_py.dynamics import IntegrationError, Trajectory, integrate
from jlayer_py.engine.runner import interpreted, verified
from jlayer_py.errors import CompileError, InterpretedWarning, NotConnectedError, VerificationError
from jlayer_py.layer.layer import Layer, nodes
from jlayer_py.program import explain, layer_program
from jlayer_py.relation.relation import (
    Relation,
    full,
    neighbors,
    others,
    randomly,
    replicated,
    same,
    stencil,
    within,
)
from jlayer_py.saving import load, save
from jlayer_py.storage.span import shuffled, synchronous
from jlayer_py.storage.units import layer_unit
from jlayer_py.storage.views import partners
from jlayer_py.unit.declare import layer_field, layer_method
from jlayer_py.unit.streams import RandomStream
from jlayer_py.unit.types import Float32, Int8, Int16, Int32, LayerParam, Links, UInt8, Vector

__all__ = [
    "CompileError",
    "Float32",
    "Int8",
    "Int16",
    "Int32",
    "IntegrationError",
    "InterpretedWarning",
    "Layer",
    "LayerParam",
    "Links",
    "NotConnectedError",
    "RandomStream",
    "Relation",
    "Trajectory",
    "UInt8",
    "Vector",
    "VerificationError",
    "explain",
    "full",
    "get_num_threads",
    "integrate",
    "interpreted",
    "layer_field",
    "layer_method",
    "layer_program",
    "layer_unit",
    "load",
    "neighbors",
    "nodes",
    "others",
    "partners",
    "randomly",
    "replicated",
    "same",
    "save",
    "set_num_threads",
    "shuffled",
    "stencil",
    "synchronous",
    "verified",
    "within",
]
