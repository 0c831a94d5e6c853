"""Relations between indices, and choosing a link layout for them."""
