"""Runs the rules over files and gathers what they say."""
