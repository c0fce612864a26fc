"""Price lists, and what usage costs under them."""
