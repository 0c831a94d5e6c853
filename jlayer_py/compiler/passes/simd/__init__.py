"""Writing the body of a loop for several iterations at once, one to a SIMD lane."""
