"""Numerics. Nothing here knows of HTTP, pydantic, settings or queues."""
