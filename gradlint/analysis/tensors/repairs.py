"""The text of the fixes."""

from __future__ import annotations

from gradlint import ir
from gradlint.analysis.tensors.faults import Fault, Placed
from gradlint.analysis.tensors.ranges import Singularity
from gradlint.analysis.tensors.singularities import Site
from gradlint.analysis.tensors.trace import Form, Write
from gradlint.analysis.tensors.values import Place
from gradlint.analysis.tensors.vocabulary import Vocabulary
from gradlint.diagnostics import Edit, Fix

_ATOMS = (ir.Name, ir.Attribute, ir.Call, ir.Index)


def out_of_place(writes: list[Write], placed: Placed[Fault], *, safe: bool) -> Fix | None:
    edits = [_out_of_place(write, placed.vocabulary, placed.place) for write in writes]
    return Fix(tuple(dict.fromkeys(filter(None, edits))), safe) if all(edits) else None


def _out_of_place(write: Write, vocabulary: Vocabulary, blamed: Place) -> Edit | None:
    """A helper may have other callers that rely on its write, so only its flag is changed."""
    node = write.result.place.node
    if write.form is Form.FLAG:
        is_near = write.flag and write.flag.source is blamed.span.source
        return Edit(write.flag, "False") if write.flag and is_near else None
    if write.result.place.frame is not blamed.frame:
        return None
    if isinstance(node, ir.Assign) and write.form is Form.AUGMENTED:
        if not isinstance(node.target, ir.Name):
            return None
        value = node.value.span.text if isinstance(node.value, ir.Constant) else _atom(node.value)
        return Edit(node.span, f"{node.target.id} = {node.target.id} {node.operator} {value}")
    if isinstance(node, ir.Call) and isinstance(node.function, ir.Attribute):
        return _without_suffix(write, node.function, vocabulary)
    return None


def _without_suffix(write: Write, method: ir.Attribute, vocabulary: Vocabulary) -> Edit | None:
    if not vocabulary.knows(method.name) or write.result.meaning == "replace":
        return None
    plain = method.span.text.removesuffix(vocabulary.spelling["in_place_suffix"])
    if write.statement is None:
        return Edit(method.span, plain)
    if not (write.result.is_method and isinstance(method.base, ir.Name)):
        return None
    text = write.statement.span.text.replace(method.span.text, plain, 1)
    return Edit(write.statement.span, f"{method.base.id} = {text}")


def argument_node(site: Site) -> ir.Expr | None:
    """The expression that a singular operation is applied to."""
    node = site.term.place.node
    operands: tuple[ir.Expr, ...] = ()
    if isinstance(node, ir.Binary):
        operands = (node.left, node.right)
    elif isinstance(node, ir.Assign) and site.position:
        operands = (node.target, node.value)
    elif isinstance(node, ir.Call):
        operands = node.arguments
        if site.term.is_method and isinstance(node.function, ir.Attribute):
            operands = (node.function.base, *operands)
    found = operands[site.position] if site.position < len(operands) else None
    return None if isinstance(found, ir.Unary) and found.operator == "splat" else found


def _guard_name(site: Site, fault: Singularity) -> str:
    operation = site.term.operation
    if site.kind == "overflow":
        return "overflow"
    if operation and operation.singular and len(operation.singular.at) > 1:
        return "interval"
    if site.kind == "pole" and not fault.is_non_negative:
        return "signed_zero"
    return "point" if site.at and site.kind != "fraction" else "zero"


def _guarded(site: Site, argument: str, placed: Placed[Singularity]) -> str:
    return placed.vocabulary.guards[_guard_name(site, placed.fault)].format(x=argument, at=site.at)


def guard(placed: Placed[Singularity]) -> Fix | None:
    """Guards each site of a fault, but no division that the first guard has made safe."""
    fault = placed.fault
    edits: list[Edit] = []
    for site in (fault.site, *fault.others) if placed.is_direct else ():
        node = argument_node(site)
        is_local = site.term.place.frame.definition is placed.place.frame.definition
        if node is None or not is_local or (site.kind == "pole" and fault.site.kind == "root"):
            continue
        is_repeated = _guard_name(site, fault) == "signed_zero" and not isinstance(node, ir.Name)
        if not (is_repeated or any(_overlap(edit, node) for edit in edits)):
            edits.append(Edit(node.span, _guarded(site, _atom(node), placed)))
    return Fix(tuple(edits), safe=False) if edits else None


def suggestion(placed: Placed[Singularity]) -> str:
    node = argument_node(placed.fault.site)
    text = _atom(node) if node else ""
    is_short = 0 < len(text) <= 40 and "\n" not in text
    return _guarded(placed.fault.site, text if is_short else "(...)", placed)


def _overlap(edit: Edit, node: ir.Expr) -> bool:
    (start, end), (other_start, other_end) = edit.span.offsets, node.span.offsets
    return start < other_end and other_start < end


def _atom(node: ir.Expr) -> str:
    text = node.span.text
    return text if isinstance(node, _ATOMS) and "\n" not in text else f"({text})"
