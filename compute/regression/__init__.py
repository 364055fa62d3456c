"""Model matrices, and large-sample fits on them."""
