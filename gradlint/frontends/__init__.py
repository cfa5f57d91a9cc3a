"""Parsers that outline source files and lower their functions to the IR."""
