"""Where a call runs: on the event loop, or in a child process."""
