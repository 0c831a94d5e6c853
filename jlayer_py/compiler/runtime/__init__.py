"""Running kernels: their cache, their requests to Python, and the pool of threads."""
