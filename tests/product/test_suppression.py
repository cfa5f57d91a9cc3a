import pytest

IGNORE = "gradlint: ignore[GL901] zeroed by the caller"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", f"def f(x):\n    empty(x)  # {IGNORE}\n"),
        ("a.py", f"def f(x):\n    # {IGNORE}\n    # and more\n    empty(x)\n"),
        ("a.py", f"def f(x):\n    y = empty(x)\n    add(y)  # noqa: E1  # {IGNORE}\n"),
        ("a.py", "def f(x):\n    smell(empty(x))  # gradlint:ignore[toy-empty, GL902]\n"),
        ("a.py", "def f(x):\n    empty(x)\n\n\n# gradlint: ignore-file[GL9] generated\n"),
        ("a.cc", f"void f(T x) {{\n  empty(x, 1'000);  // {IGNORE}, isn't it\n}}"),
        ("a.cc", f"void f(T x) {{\n  /* {IGNORE}\n   */\n  empty(x);\n}}"),
    ],
)
def test_suppressed(ws, name, source):
    ws.write(name, source)
    report = ws.report()
    assert (report["findings"], report["stale"]) == ([], [])
    assert report["summary"]["suppressed"] > 0


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", f"def f(x):\n    empty(x, '# {IGNORE}')\n"),
        ("a.py", 'def f(x):\n    """\n    # gradlint: ignore-file[GL901]\n    """\n    empty(x)\n'),
        ("a.py", f"def f(x):\n    y = 1  # {IGNORE}\n    empty(x)\n"),
        ("a.py", "def f(x):\n    empty(x)  # gradlint: ignore[GL902]\n"),
        ("a.py", "def f(x):\n    empty(x)  # gradlint: ignore\n"),
        ("a.py", f"def helper(x):\n    add(x)  # {IGNORE}\ndef f(x):\n    helper(empty(x))\n"),
        ("a.cc", f'void f(T x) {{\n  empty(x, R"(" // {IGNORE})");\n}}'),
    ],
)
def test_not_suppressed(ws, name, source):
    ws.write(name, source)
    assert [finding["rule"] for finding in ws.report()["findings"]] == ["GL901"]


@pytest.mark.parametrize(
    ("comment", "reason"),
    [
        ("ignore[GL901]", "the suppression of GL901 is no longer needed"),
        ("ignore-file[toy-empty]", "the suppression of toy-empty is no longer needed"),
        ("ignore[toy-emty]", "this suppression has an unknown rule 'toy-emty'"),
        ("ignore", "this suppression names no rule"),
    ],
)
def test_needless_suppression_is_reported_but_does_not_fail(ws, comment, reason):
    ws.write("a.py", f"x = 1  # gradlint: {comment}\n")
    run = ws.run("check")
    assert run.status == 0
    assert run.err.startswith(f"a.py:1: stale: {reason}")


def test_suppression_is_not_stale_if_it_could_not_be_judged(ws):
    ws.write("unselected.py", f"x = 1  # {IGNORE}\n")
    ws.write("unsure.py", "def f(x):\n    whiff(x)  # gradlint: ignore[GL902]\n")
    assert ws.report("--select", "GL902")["stale"] == []
    ws.write("broken.py", f"def f(x):\n    print empty(x) $  # {IGNORE}\n")
    assert ws.report("broken.py")["stale"] == []
