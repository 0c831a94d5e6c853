"""The compiled engine: from a function's AST, and the values of one call, to a launcher of machine code."""

from jlayer_py.compiler.emit.probes import MISS
from jlayer_py.compiler.plan import Plan, plan_method, plan_program

__all__ = ["MISS", "Plan", "plan_method", "plan_program"]
