"""From generated source to machine code. The only package that imports Numba."""
