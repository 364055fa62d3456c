"""The reference cases, and `urnstat validate`, which runs them against a deployment."""
