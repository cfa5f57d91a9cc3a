from pathlib import Path

import pytest
from workspace import BUG, SMELL

import gradlint


def test_check_paths_applies_the_config(ws):
    path = ws.write("a.py", BUG)
    ws.write("b.py", SMELL)
    ws.write("gradlint.toml", "ignore = ['GL902']")
    (finding,) = gradlint.check_paths(".").findings
    assert (finding.path, finding.line, finding.rule) == (path, 2, "GL901")
    assert len(gradlint.check_paths(["a.py", "b.py"], select=["GL9"]).findings) == 2


def test_check_source_sees_no_config_and_no_other_file(ws):
    ws.write("gradlint.toml", "select = []")
    ws.write("lib.py", "def helper(x):\n    zero(x)\n")
    text = f"# coding: latin-1\nfrom lib import helper\n{BUG}    helper(out)\n"
    (finding,) = gradlint.check_source(text.replace("out", "é"), "ops/a.py")
    assert (finding.line, finding.column) == (4, 9)
    assert {place.path for place in finding.places} == {Path("ops/a.py")}


def test_check_source_does_not_hide_what_it_could_not_check(ws):
    with pytest.warns(UserWarning, match="a.py:1: skipped"):
        gradlint.check_source("def f():\n    print $x\n", "a.py")
    with pytest.raises(gradlint.GradlintError, match="internal error"):
        gradlint.check_source("def f():\n    crash()\n", "a.py")


@pytest.mark.parametrize(
    "arguments",
    [{"filename": "a.txt"}, {"select": "GL8"}, {"ignore": ["x"]}, {"min_confidence": "sure"}],
)
def test_bad_argument(ws, arguments):
    with pytest.raises(gradlint.GradlintError):
        gradlint.check_source(BUG, **{"filename": "a.py"} | arguments)
