"""The value and the effects of a call."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

from gradlint import ir
from gradlint.analysis.slots.expressions import Expressions, simple_name
from gradlint.analysis.slots.sequences import LENGTH_LIMIT, is_splat
from gradlint.analysis.slots.state import REQUESTS, SAVED, Exit
from gradlint.analysis.slots.values import (
    CONTEXT,
    GRADIENTS,
    NONE,
    Constant,
    Cursor,
    Input,
    Items,
    Opaque,
    Role,
    Value,
    certain,
    integer,
    is_tensor,
    only,
)
from gradlint.outline import Definition, UnreadableError

_DEPTH_LIMIT = 4


class Calls(Expressions):
    # The call whose result is about to be returned: its shape matters, so it is followed.
    returned_call: ir.Expr | None = None
    # The C++ class whose methods run, which decides among overrides.
    owner = ""

    @abstractmethod
    def run(self, function: ir.Function, arguments: Mapping[str, Value]) -> list[Exit]: ...

    def call(self, node: ir.Call) -> Value:
        if self.meaning(node) == "false":
            return certain(Constant(False))
        if element := self.element(node):
            base = self.evaluate(element[0])
            return self.item(base, self.index_into(base, element[1]), node, element[1])
        if isinstance(node.function, ir.Attribute):
            receiver = self.evaluate(node.function.base)
            result = self._method(node, node.function, receiver)
            return result or self._unknown(node, receiver)
        return (
            self._check(node)
            or self._primitive(node)
            or self._builtin(node)
            or self._unknown(node, None)
        )

    def _method(self, node: ir.Call, method: ir.Attribute, receiver: Value) -> Value | None:
        if only(receiver) == CONTEXT:
            return self._context_method(node, self.vocabulary.context.get(method.name, ""))
        if any(isinstance(leaf, Items) for leaf in self.contents(receiver)):
            return self._list_method(node, method, receiver)
        match self.meaning(node):
            case "requires_gradient":
                return self.requires_gradient(receiver, node)
            case "is_defined":
                return self.boolean(self.logic.negate(self.equal(receiver, certain(NONE))))
            case "inspect" if self.is_cpp:
                return None  # an undefined tensor has a size too
            case "unwrap":
                return receiver
        self.use_as_tensor(method.base, receiver)
        return None

    def _context_method(self, node: ir.Call, meaning: str) -> Value | None:
        match meaning, node.arguments:
            case "saved", ():
                return self.field(SAVED)
            case "requests", (index,):
                return self.item(self.field(REQUESTS), self.number(index), node, index)
            case "save", arguments:
                is_one_list = self.is_cpp and len(arguments) == 1
                saved = (
                    self.evaluate(arguments[0]) if is_one_list else self.display(arguments, node)
                )
                self.hand_over(saved, "the context", node.span)
                self.set_field(SAVED, self.each(saved, lambda each: _as_saved(each, node)))
                return certain(NONE)
            case "save_one", (tensor,):
                earlier = self.field(SAVED)
                more = certain(Items((self.evaluate(tensor),)))
                self.set_field(SAVED, self.concatenate(earlier, more))
                return self.length(earlier)
            case "harmless", _:
                return certain(Opaque())
        return None

    def _list_method(self, node: ir.Call, method: ir.Attribute, receiver: Value) -> Value | None:
        contents = self.contents(receiver)
        match method.name, node.arguments:
            case "size", () if self.is_cpp:
                return self.length(contents)
            case "empty", () if self.is_cpp:
                return self.boolean(self.logic.negate(self.truth(contents)))
            case "begin" | "cbegin", ():
                return self.each(contents, lambda sequence: Cursor(sequence, 0))
            case "reserve" | "end" | "cend" | "index" | "count", _:
                return certain(Opaque())
            case "append" | "push_back" | "emplace_back", (_,) | ():
                item = self.evaluate(node.arguments[0] if node.arguments else None)
                changed = self.concatenate(contents, certain(Items((item,))))
            case "extend", (more,):
                changed = self.concatenate(contents, self.evaluate(more))
            case "resize", (size, *rest):
                filler = self.evaluate(rest[0] if rest else None)
                length = self.number(size)
                changed = self.resized(contents, length, filler)
                if GRADIENTS in receiver:
                    self.trace.resizes.append((node, self.live))
                    if any(integer(leaf) is None for leaf in length):
                        self.trace.unknown_size, changed = size.span, contents
            case _:
                if not self.is_cpp:
                    self.use_as_tensor(method.base, receiver)
                if all(isinstance(leaf, Items) and not leaf.is_list for leaf in contents):
                    return None
                changed = certain(Opaque())
        self.update(method.base, receiver, changed)
        return certain(Opaque())

    def _check(self, node: ir.Call) -> Value | None:
        symbol = self.vocabulary.checks.get(simple_name(node.function))
        if symbol is None or len(node.arguments) < 1 + bool(symbol):
            return None
        if symbol:
            left, right = map(self.number, node.arguments[:2])
            if symbol == "==" and (self._learn(left, right) or self._learn(right, left)):
                return certain(Opaque())
            holds = self.compare(symbol, left, right)
        else:
            holds = self.condition(node.arguments[0])
        fails = self.logic.negate(holds)
        if self.logic.requests_in(fails):
            self.abort(fails)
        else:
            self.reject(fails)
        return certain(Opaque())

    def _learn(self, unknown: Value, number: Value) -> bool:
        leaf = only(unknown)
        if not isinstance(leaf, Opaque) or any(integer(each) is None for each in number):
            return False
        self.learned[leaf] = self.select(self.path, number, unknown)
        return True

    def _primitive(self, node: ir.Call) -> Value | None:
        name, arguments = simple_name(node.function), node.arguments
        match self.meaning(node):
            case "identity" if arguments:
                return self.evaluate(arguments[0])
            case "abort":
                self.abort()
                return certain(Opaque())
            case "tuple" if self.is_cpp:
                return self.display(arguments, node)
            case "any_requires_gradient" if len(arguments) == 1:
                if isinstance(tensors := only(self.evaluate(arguments[0])), Items):
                    requests = (self.requires_gradient(each, node) for each in tensors.items)
                    return self.boolean(self.logic.either(map(self.truth, requests)))
        if self.is_cpp and name in self.vocabulary.tensor_types | self.vocabulary.list_types:
            return self.construct(name, arguments, node)
        return None

    def construct(self, kind: str, arguments: tuple[ir.Expr, ...], node: ir.Node) -> Value:
        """A C++ object. The IR does not tell `T(n)` from `T{x}`, so the argument must."""
        values = [self.number(argument) for argument in arguments]
        if kind in self.vocabulary.tensor_types and len(values) < 2:
            return values[0] if values else certain(NONE)
        if kind not in self.vocabulary.list_types:
            for value in values:
                self.hand_over(value, f"a {kind}", node.span)
            return certain(Opaque(tuple(values)))
        empty = certain(Items((), is_list=True))
        if not values:
            return empty
        if all(integer(leaf) is not None for leaf in values[0]):
            return self.resized(empty, values[0], values[1] if len(values) > 1 else certain(NONE))
        if len(values) > 2:
            return certain(Items(tuple(values), is_list=True, origins=arguments, span=node.span))
        return values[0] if isinstance(only(values[0]), Items) else certain(Opaque(tuple(values)))

    def _builtin(self, node: ir.Call) -> Value | None:
        name = ir.dotted_name(node.function)
        if name in self.frame.names or node.keywords:
            return None
        match name, node.arguments:
            case "len", (argument,):
                return self.length(self.evaluate(argument))
            case "bool", (argument,):
                return self.boolean(self.condition(argument))
            case "std::begin", (argument,):
                return self.each(self.evaluate(argument), lambda sequence: Cursor(sequence, 0))
            case "tuple" | "list", (argument,):
                value = self.evaluate(argument)
                if all(isinstance(leaf, Opaque) and leaf.start for leaf in value):
                    return value
                return self.each(value, lambda each: replace(each, is_list=name == "list"))
            case "any" | "all", (argument,):
                if isinstance(sequence := only(self.evaluate(argument)), Items):
                    truths = list(map(self.truth, sequence.items))
                    holds = self.logic.either(truths) if name == "any" else self.logic.both(*truths)
                    return self.boolean(holds)
            case "range", (argument,):
                count = integer(only(self.evaluate(argument)))
                if count is not None and count <= LENGTH_LIMIT:
                    return certain(Items(tuple(certain(Constant(i)) for i in range(count))))
        return None

    def _unknown(self, node: ir.Call, receiver: Value | None) -> Value:
        nodes = [*node.arguments, *(keyword.value for keyword in node.keywords)]
        values = [self._argument(argument) for argument in nodes]
        if result := self._follow(node, values):
            return result
        name, meaning = simple_name(node.function), self.meaning(node)
        if meaning == "allocate":
            return certain(Opaque(is_tensor=True, is_blank=True))
        operands = (receiver or self.evaluate(node.function), *values)
        if meaning != "inspect":
            for value in operands:
                self.hand_over(value, f"call to {name or 'a function'}", node.span)
            for argument in nodes:
                if isinstance(argument, ir.Name) and meaning != "tensor":
                    self.may_change(argument.id)
        gives_tensor = meaning == "tensor" and self._is_tensor_call(node, operands[0])
        keywords = tuple(keyword.name for keyword in node.keywords)
        result = self.opaque((name, keywords), *operands, is_tensor=gives_tensor)
        self.trace.calls += ((node, leaf) for leaf in result if isinstance(leaf, Opaque))
        is_flag = [kind.name for kind in getattr(node.function, "type_arguments", ())] == ["bool"]
        return self.boolean(self.truth(result)) if is_flag else result

    def _is_tensor_call(self, node: ir.Call, receiver: Value) -> bool:
        module = (ir.dotted_name(node.function) or "").rpartition(".")[0]
        is_input = any(isinstance(leaf, Input) for leaf in receiver)
        return module in self.vocabulary.tensor_modules or is_input or is_tensor(receiver)

    def _argument(self, node: ir.Expr) -> Value:
        """A C++ lambda that is an argument runs in place, as it does in a dispatch macro."""
        if not (self.is_cpp and isinstance(node, ir.Lambda) and not node.function.parameters):
            return self.evaluate(node)
        path, exits = self.path, len(self.frame.exits)
        self.execute(node.function.body)
        self.path = path
        del self.frame.exits[exits:]
        return certain(Opaque())

    def _follow(self, node: ir.Call, values: list[Value]) -> Value | None:
        """Runs a helper that gets the context or the gradients, or whose result is returned."""
        is_involved = any(CONTEXT in value or GRADIENTS in value for value in values)
        if not (is_involved or node is self.returned_call) or len(self.frames) >= _DEPTH_LIMIT:
            return None
        if any(map(is_splat, node.arguments)) or not (callee := self._callee(node)):
            return None
        names = [parameter.name for parameter in callee.parameters if parameter.kind == "plain"]
        keywords = [keyword.name for keyword in node.keywords if keyword.name]
        if len(node.arguments) > len(names) or len(keywords) < len(node.keywords):
            return None
        bound = {
            parameter.name: self.evaluate(parameter.default)
            for parameter in callee.parameters
            if isinstance(parameter.default, ir.Constant)
        }
        bound |= dict(zip([*names[: len(node.arguments)], *keywords], values, strict=True))
        exits = self.run(callee, bound)
        for argument in node.arguments:
            if isinstance(argument, ir.Name):
                self.may_change(argument.id)
        return self.join((each.value, each.guard) for each in exits)

    def _callee(self, node: ir.Call) -> ir.Function | None:
        name, source = ir.dotted_name(node.function), node.span.source
        if name is None or name.partition(".")[0] in self.frame.names:
            return None
        if self.is_cpp:
            functions = self.project.outline(source).functions
            found = [each for each in functions if each.name == name.rpartition("::")[2]]
            if len(found) > 1 and self.owner:
                found = self.project.cpp.methods(self.owner, found[0].name, source)
        elif name.partition(".")[0] in self.vocabulary.tensor_modules:
            return None
        else:
            symbol = self.project.python.resolve(name, source)
            found = [symbol] if isinstance(symbol, Definition) else []
        try:
            callee = found[0].lower() if len(found) == 1 else None
        except UnreadableError:
            return None
        if callee is None or any(callee is frame.function for frame in self.frames):
            return None
        decorators = {ir.dotted_name(decorator) for decorator in callee.decorators}
        return callee if decorators <= {"staticmethod"} else None


def _as_saved(sequence: Items, call: ir.Call) -> Items:
    origins = sequence.origins or (None,) * len(sequence.items)
    return Items(sequence.items, Role.SAVED, origins=origins, span=call.span)
