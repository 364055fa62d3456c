"""Times urnstat beside its open peers. Run `make benchmark`."""
