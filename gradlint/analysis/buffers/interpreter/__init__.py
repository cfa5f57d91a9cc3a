"""Runs a backward function once, for all paths together, and records what happens to buffers."""
