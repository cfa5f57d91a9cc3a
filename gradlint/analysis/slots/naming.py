"""What names say about which input a gradient belongs to."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gradlint import ir

_GRADIENT_NAMES = [
    re.compile(pattern)
    for pattern in (r"grad(?:ient)?_?(.+)", r"(.+?)_?(?:grad|diff)", r"[dgv]_?(.+)")
]


def root_name(node: ir.Expr | None) -> str | None:
    """The variable behind `x`, `x.view(...)` and `x if wanted else None`."""
    match node:
        case ir.Name(id=name):
            return name
        case ir.Call(function=ir.Attribute(base=base)):
            return root_name(base)
        case ir.Conditional(then=then, otherwise=otherwise):
            names = {root_name(side) for side in (then, otherwise) if not is_none(side)}
            return names.pop() if len(names) == 1 else None
    return None


def is_none(node: ir.Expr | None) -> bool:
    return isinstance(node, ir.Constant) and node.value is None


def input_named_by(gradient: ir.Expr | None, inputs: Sequence[ir.Parameter]) -> int | None:
    """The position of `x` for a gradient that is called `grad_x`, `x_grad` or `dx`."""
    name = (root_name(gradient) or "").strip("_")
    names = [parameter.name.strip("_") for parameter in inputs]
    if name in names:
        return None
    stems = [match[1] for pattern in _GRADIENT_NAMES if (match := pattern.fullmatch(name))]
    for fold in (str, str.lower):
        found = [slot for slot, each in enumerate(names) if fold(each) in map(fold, stems)]
        if len(found) == 1:
            return found[0]
    return None


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + "s" * (number != 1)
