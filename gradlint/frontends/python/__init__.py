"""The Python frontend: tree-sitter outlines a file, and libcst parses what is asked for."""

from gradlint.frontends.python.outliner import outline

__all__ = ["outline"]
