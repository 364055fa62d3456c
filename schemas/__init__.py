"""Request models and the wire form of results."""
