"""Families: each decides what its engine must enumerate for one data set, and caches it by its margins."""
