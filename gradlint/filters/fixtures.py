"""Recognises test modules, whose faults are mostly on purpose or in code that is never trained."""

from __future__ import annotations

import re

from gradlint.source import Source

_COLLECTED_NAME = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_FUNCTION = re.compile(rb"(?m)^[ \t]*(async )?def test")


def is_test_module(source: Source) -> bool:
    """By pytest's defaults. The name alone is not enough: `test_net.py` often runs a model."""
    return bool(_COLLECTED_NAME.fullmatch(source.path.name) and _TEST_FUNCTION.search(source.data))
