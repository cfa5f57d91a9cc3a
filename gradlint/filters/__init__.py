"""Leaves out the findings that a project has accepted."""
