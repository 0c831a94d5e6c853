"""Field arrays, link layouts, and the live views over them."""
