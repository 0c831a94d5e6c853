"""Writing a kernel: values, control flow, checked arithmetic, loops and memory. Nothing here reads an AST."""
