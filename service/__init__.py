"""HTTP, the command line and execution."""

from importlib.metadata import version

VERSION = version("urnstat")
