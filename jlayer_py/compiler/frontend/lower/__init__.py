"""Lowering: reading a function's AST, with the values of one call at hand, and emitting what it does."""
