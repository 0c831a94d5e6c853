"""The compiled engine: from a function's AST, and the values of one call, to a launcher of machine code."""

from jlayer_py.compiler.frontend.emit.values import Unsupported
from jlayer_py.compiler.frontend.source import function_node, recompiled
from jlayer_py.compiler.guards import MISS
from jlayer_py.compiler.plan import Plan, Prepared, plan_method, plan_program

__all__ = [
    "MISS",
    "Plan",
    "Prepared",
    "Unsupported",
    "function_node",
    "plan_method",
    "plan_program",
    "recompiled",
]
