"""The vocabulary in docs/frameworks.md is all that a new framework needs."""

import re
import tomllib
from pathlib import Path

import pytest
from snippets import check, outcome

from gradlint.analysis.buffers import vocabulary

PAGE = Path(__file__).parents[2] / "docs" / "frameworks.md"
OPERATOR = """
    #include "minigrad.h"
    void HalveGrad(const Inputs& in, const vector<Mode>& modes, const vector<Array>& grads) {
      float* dx = grads[0].floats();
      for (int i = 0; i < in.count; ++i) %s;
    }
"""


@pytest.fixture(autouse=True)
def documented_framework(monkeypatch):
    table = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
    tables = {**vocabulary.read_tables("buffers"), "minigrad": table}
    monkeypatch.setattr(vocabulary, "read_tables", lambda analysis: tables)
    vocabulary.entry_patterns.cache_clear()
    yield
    vocabulary.entry_patterns.cache_clear()


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("Store(dx[i], modes[0], in.grad[i] / 2)", "fine"),
        ("dx[i] = in.grad[i] / 2", "GL202"),
        ("dx[i] += in.grad[i] / 2", "GL102"),
    ],
)
def test_documented_vocabulary_checks_an_operator(statement, expected, tmp_path):
    assert outcome(check(tmp_path, {"halve.cc": OPERATOR % statement})) == expected
