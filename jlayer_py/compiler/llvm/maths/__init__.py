"""The functions of floats, written out in operations that vectorise.

A call into the C library stops a loop from vectorising, so each function here reduces its argument to a short
interval and evaluates a polynomial there. Results are right to about two units in the last place, and are the
same on every processor that has a fused multiply-add.

The operands may be numbers or lanes, so nothing here branches. Nor does anything use what AVX2 or NEON lacks:
tables, conversions between floats and 64-bit integers, or products, minima and maxima of such integers.
"""
