import pytest
from workspace import BUG


@pytest.fixture(autouse=True)
def history(ws):
    ws.write("old.py", BUG)
    ws.write("lib/__init__.py", "")
    ws.write("lib/fill.py", "def helper(x):\n    zero(x)\n")
    ws.write("op.py", "from lib.fill import helper\ndef backward(x):\n    helper(empty(x))\n")
    ws.commit()


def test_old_findings_stay_old_when_their_lines_move(ws):
    ws.write("old.py", "\n\n" + BUG)
    run = ws.run("check", "--since", "HEAD")
    assert run.status == 0
    assert "1 older than the change" in run.out


def test_deleted_line_in_another_file(ws):
    ws.write("lib/fill.py", "def helper(x):\n    pass\n")
    assert ws.findings("--since", "HEAD") == ["op.py:3 GL901"]
    ws.commit()
    assert ws.findings("--since", "HEAD") == []
    assert ws.findings("--since", "HEAD~") == ["op.py:3 GL901"]


def test_deleted_file(ws):
    ws.git("rm", "-r", "lib")
    assert ws.findings("--since", "HEAD") == ["op.py:3 GL901"]


def test_copies_are_new(ws):
    ws.write("old.py", BUG + "    empty(x)\n")
    ws.write("untracked copy.py", BUG)
    assert ws.findings("--since", "HEAD") == ["old.py:4 GL901", "untracked copy.py:2 GL901"]


def test_renamed_file_is_not_new(ws):
    (ws.root / "old.py").rename("lib/moved.py")
    assert ws.findings("--since", "HEAD") == []
    ws.commit()
    assert ws.findings("--since", "HEAD~") == []


def test_fix_on_the_other_branch_is_not_held_against_this_one(ws):
    ws.git("branch", "topic")
    ws.write("old.py", "x = 1\n")
    ws.commit()
    ws.git("switch", "topic")
    assert ws.findings("--since", "main") == []


def test_from_a_subdirectory_and_with_a_baseline(ws, monkeypatch):
    ws.run("baseline")
    ws.write("lib/new.py", BUG)
    monkeypatch.chdir("lib")
    assert ws.findings("--since", "HEAD", "..") == ["new.py:2 GL901"]


@pytest.mark.parametrize("ref", ["nowhere", "--all", ""])
def test_unknown_ref(ws, ref):
    assert "no such commit" in ws.error("check", f"--since={ref}")


def test_outside_a_repository(ws):
    assert "not in one" in ws.error("check", "--since", "HEAD", ws.write("../loose/a.py", BUG))
