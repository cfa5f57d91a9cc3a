"""The tree-sitter side: a fast, forgiving parse that says where things are."""

from __future__ import annotations

import re
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser

# libcst's parser recurses natively, so deeper code can overflow the stack and end the process.
NESTING_LIMIT = 400

# Flat in this tree, but one level for each child in libcst's.
_CHAINS = {
    "ERROR",
    "dotted_name",
    "if_statement",
    "concatenated_string",
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
}
_CAUSES = (
    (re.compile(rb"^(<{7}|={7}|>{7})( |$)", re.M), "a merge conflict marker"),
    (re.compile(rb"^\s*(print|exec) +[\"'\w>]|^\s*except .*\w, *\w+:", re.M), "Python 2 syntax"),
    (re.compile(rb"\b(async|await) *[=,)]|\.(async|await)\b"), "`async` or `await` as a name"),
    (re.compile(rb"\{%|^[^\"'\n]*(\{\{|\$\{)", re.M), "template syntax"),
)


@cache
def _language() -> Language:
    return Language(tree_sitter_python.language())


def parse(data: bytes) -> Node:
    return Parser(_language()).parse(data).root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def dotted_text(node: Node | None) -> str:
    return "".join(text(node).replace("\\\n", "").split())


def nests_too_deeply(root: Node) -> bool:
    """Each bracket, block, operator, `elif` and call in a chain is one level."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > NESTING_LIMIT:
            return True
        if depth + node.descendant_count > NESTING_LIMIT:
            step = node.type in _CHAINS  # its first few children are the head of the chain
            pending.extend(
                (child, depth + 1 + step * max(place - 3, 0))
                for place, child in enumerate(node.children)
            )
    return False


def docstring(root: Node) -> Node | None:
    """The docstring of the function that `root` holds, under any wrapping `if`."""
    node: Node | None = root
    while node is not None and node.type != "function_definition":
        parts = [child for child in node.named_children if child.type != "comment"]
        node = parts[-1] if parts and node.type != "expression_statement" else None
    body = node.child_by_field_name("body") if node else None
    first = body.named_child(0) if body and body.named_child_count else None
    if first and first.type == "expression_statement" and first.child_count == 1:
        literal = first.children[0]
        is_plain = all(part.type != "interpolation" for part in literal.children)
        if literal.type == "string" and is_plain and not literal.has_error:
            return literal
    return None


def describe_error(data: bytes) -> str:
    """Why this text, which does not parse, probably does not."""
    cause = next((cause for pattern, cause in _CAUSES if pattern.search(data)), None)
    return f"does not parse as Python 3: it holds {cause}" if cause else "has a syntax error"
