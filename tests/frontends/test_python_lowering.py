import contextlib
import random
from dataclasses import fields
from pathlib import Path

import pytest

from gradlint import ir
from gradlint.diagnostics import Edit
from gradlint.frontends.python import apply_edits, outline, statements
from gradlint.outline import UnreadableError
from gradlint.source import Language, Source, Span


def source_of(text):
    return Source(Path("m.py"), text.encode(), Language.PYTHON)


def lowered(text):
    return outline(source_of(text)).functions[0].lower()


def shown(value):
    if isinstance(value, ir.Name):
        return value.id
    if isinstance(value, ir.Constant):
        return repr(value.value)
    if isinstance(value, ir.Evaluate):
        return shown(value.expression)
    if isinstance(value, ir.Node):
        parts = [getattr(value, field.name) for field in fields(value)[1:]]
        return f"{type(value).__name__}({' '.join(shown(part) for part in parts if part)})"
    return f"[{' '.join(map(shown, value))}]" if isinstance(value, tuple) else str(value)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a = b = 0x10", "Assign(a Assign(b 16))"),
        ("a **= -1.5", "Assign(a Unary(- 1.5) **)"),
        ("a < b is not None", "Binary(and Binary(< a b) Binary(is not b None))"),
        ("f(a, *b, c='\\t' 'x', **d)", "Call(f [a Unary(splat b)] [Keyword(c '\\tx') Keyword(d)])"),
        ("a[..., 1:]", "Index(a Sequence([Ellipsis Slice(1)] tuple))"),
        ("[a for b in c for a in b if a]", "Comprehension(Comprehension(a a b [a]) b c)"),
        ("{a: 1, **b}", "Mapping([a Unknown()] [1 b])"),
        ("f'{a} {b.c}'", "Unknown([a Attribute(b c)])"),
        ("a if (b := c) else d", "Conditional(Assign(b c) a d)"),
        ("lambda x=1: x", "Lambda(Function(<lambda> [Parameter(x 1 plain)] [Return(x)]))"),
        ("assert a, 'why'", "If(Unary(not a) [Abort()])"),
        ("from .. import a as b; import c.d", "Import(b ..a) Import(c c)"),
        ("with a as b: return", "Block([Return()] [WithItem(a b)])"),
        ("if a: b\nelif c: d\nelse: e", "If(a [b] [If(c [d] [e])])"),
        ("while a: break\nelse: b", "Loop(a [Break()]) If(Unknown() [b])"),
        ("try: a\nexcept E: b\nelse: c\nfinally: d", "Try([a c] [Block([b])] [d])"),
        (
            "match a:\n case 1 | None: b\n case c: d",
            "If(Binary(or Binary(== a 1) Binary(is a None)) [b] [Assign(c Unknown([a])) d])",
        ),
    ],
)
def test_forms(code, expected):
    function = lowered("def f():\n  " + code.replace("\n", "\n  "))
    assert " ".join(map(shown, function.body)) == expected


def test_signature():
    function = lowered("def f(a: t.Tensor | None, /, *b, c: List['X'] = 1, **d) -> int: ...")
    assert [p.kind for p in function.parameters] == ["plain", "variadic", "keyword", "keywords"]
    assert function.parameters[0].type == ir.Type("Union", (ir.Type("t.Tensor"), ir.Type("None")))
    assert function.parameters[2].type == ir.Type("List", (ir.Type("X"),))
    assert function.returns == ir.Type("int")


def test_positions_survive_indentation_docstrings_and_wide_characters():
    function = lowered(
        'class A:\n\t@wrap\n\tdef f(s):\n\t\t"""Größe\n\nx"""; é = "é", (g(1), 2)\n\t\treturn é'
    )
    texts = [node.span.text for node in ir.walk(function)]
    assert {"f", "wrap", '"é", (g(1), 2)', "(g(1), 2)", "g(1)", "return é"} <= set(texts)
    assert function.body[-1].span.line == 7


def test_positions_survive_an_empty_continuation_line():
    assert lowered("def f():\n  a\n\\\n  return b").body[-1].value.span.text == "b"


def edited(text, *changes):
    source = source_of(text)
    spans = [(source.data.index(old.encode()), len(old.encode()), new) for old, new in changes]
    edits = [Edit(Span(source, start, start + size), new) for start, size, new in spans]
    return apply_edits(source, edits).decode()


def test_edits_keep_every_other_byte():
    text = 'print "é"\ndef f( x ):\n\t"doc"\n\tx  += 1 # why\n\treturn ( x ,g( True ) )'
    expected = text.replace("x  += 1", "x = x + 1").replace("True", "False")
    assert edited(text, ("True", "False"), ("x  += 1", "x = x + 1"), ("True", "False")) == expected


def test_an_edit_gets_parentheses_only_where_it_needs_them():
    assert edited("y = a.abs() * f(c)", ("a", "a + 1"), ("c", "c + 1")) == (
        "y = (a + 1).abs() * f(c + 1)"
    )


@pytest.mark.parametrize(
    "changes", [[("a +", "c")], [("a", "1 +* )")], [("a + b", "c"), ("b", "d")]], ids=str
)
def test_bad_edits_are_refused(changes):
    with pytest.raises(UnreadableError):
        edited("y = a + b", *changes)


@pytest.mark.parametrize("seed", range(40))
def test_truncated_or_spliced_source_raises_nothing_else(seed):
    chance = random.Random(seed)
    data = Path(statements.__file__).read_bytes()
    first, second = sorted(chance.sample(range(len(data)), 2))
    noise = chance.choice([b"", b"(", b'"""', b"\n", b"\\", b"\n=======\n", b"\x0c", b"\0"])
    data = data[max(first - 1500, 0) : first] + noise + data[second : second + 1500]
    found = outline(Source(Path("m.py"), data, Language.PYTHON))
    assert found.functions or found.statements or found.problems
    for piece in (*found.statements, *found.variables.values()):
        with contextlib.suppress(UnreadableError):
            piece.lower()
    for function in found.functions:
        with contextlib.suppress(UnreadableError):
            for node in ir.walk(function.lower()):
                if isinstance(node, ir.Name) and node.id != "Ellipsis":
                    assert node.span.text == node.id


@pytest.mark.parametrize(
    "calls",
    [
        ["g( 'é', 1 )"],
        ["g(\n      1,  # why\n\n    )"],
        ["g(\n      1)", "g(\n        1)"],
        ["g('''\n  a''')", "g('''\n a''')"],
    ],
)
def test_the_text_of_a_call_is_exact_before_any_position_is_known(calls):
    for number, call in enumerate(calls):
        function = lowered(
            "def f():\n  if a:\n" + "".join(f"    ({c}).x\n    {c}\n" for c in calls)
        )
        assert function.body[0].then[2 * number + 1].expression.span.text == call
