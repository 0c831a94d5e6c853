"""From the IR to machine code. Nothing outside this package imports llvmlite."""
