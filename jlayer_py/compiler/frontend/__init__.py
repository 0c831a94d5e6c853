"""From a function's AST and one call's values to checked IR: what the call means, and no more."""
