"""Adapters for the runtimes that a target names. Each module has a function `adapter`."""
