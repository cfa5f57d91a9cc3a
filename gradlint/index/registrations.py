"""Operators registered by a chain of calls, and the functions that run them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from gradlint import ir
from gradlint.frameworks import read_tables
from gradlint.index.chains import Chain, ChainReader, MacroLookup
from gradlint.index.files import Files, word_pattern
from gradlint.index.search import PARENTHESES, WORD
from gradlint.outline import Definition, Statement, UnreadableError
from gradlint.source import Language, Source, Span

FunctionLookup = Callable[[str, Source], list[Definition]]
ConstantLookup = Callable[[str, Source], int | None]
Pairs = tuple[tuple[int, int], ...]

_MACRO_DEFINITION = re.compile(rb"#[ \t]*define[ \t]+(\w+)((?:[^\n\\]++|\\\s*?\n|\\)*+)")


@dataclass(frozen=True, eq=False)
class Registration:
    """One function of an operator, with what all the chains of that operator say about it."""

    operator: str
    key: str  # `FCompute<cpu>`
    function: ir.Name  # as written, with its template arguments
    span: Span
    is_backward: bool
    output_count: int | None
    outputs: ir.Expr | None  # what gives the number of outputs, which may be a lambda
    inplace_pairs: Pairs | None  # (input, output); None if the option cannot be read
    inplace_span: Span | None


@cache
def _words(kind: str) -> frozenset[str]:
    return frozenset(
        word for table in read_tables("registrations").values() for word in table.get(kind, ())
    )


def _any_of(words: frozenset[str] | set[str]) -> bytes:
    return b"(?:%b)" % b"|".join(re.escape(word.encode()) for word in sorted(words))


class Registry:
    def __init__(
        self, files: Files, macros: MacroLookup, functions: FunctionLookup, constant: ConstantLookup
    ) -> None:
        self._files = files
        self._functions = functions
        self._constant = constant
        self._reader = ChainReader(_words("starts"), macros)
        self._chains = cache(self._read_chains)
        self._operator = cache(self._merge)
        self._naming = cache(self._find_naming)

    @cached_property
    def names(self) -> frozenset[str]:
        """The words that stand where a function is registered, found without parsing."""
        value = rb'"%b(?:<\w+>)?"\s*,([^;()]*)' % _any_of(_words("compute_keys"))
        texts = [text for source in self._sources for text in re.findall(value, source.data)]
        for macro in self._macros:
            use = re.compile(rb"%b\s*(%b)" % (macro.encode(), PARENTHESES))
            texts += [text for source in self._sources for text in use.findall(source.data)]
        return frozenset(word.decode() for word in WORD.findall(b" ".join(texts)))

    def registrations(self, definition: Definition) -> list[Registration]:
        if definition.source.language is not Language.CPP or definition.name not in self.names:
            return []
        named = self._naming(definition.name)
        return [entry for entry in named if _fits(entry.function, definition)]

    def registered_by(self, statement: Statement) -> list[Registration]:
        """All the registrations of the operators that a statement adds to."""
        if statement.head not in self._heads:
            return []
        return [
            entry for chain in self._chains(statement) for entry in self._merged(chain, statement)
        ]

    def definitions(self, entry: Registration) -> list[Definition]:
        candidates = self._functions(_simple(entry.function.id), entry.span.source)
        return [function for function in candidates if _fits(entry.function, function)]

    @cached_property
    def _starting_sources(self) -> list[Source]:
        starts = [start.encode() for start in _words("starts")]
        return [s for s in self._files.sources(Language.CPP) if any(w in s.data for w in starts)]

    @cached_property
    def _macros(self) -> dict[str, bytes]:
        """The text of each macro that begins a chain, directly or through another."""
        found: dict[str, bytes] = {}
        heads, sources = set(_words("starts")), self._starting_sources
        while sources:
            begins = re.compile(rb"%b\s*\(" % _any_of(heads))
            fresh: dict[str, bytes] = {}
            for source in sources:
                for name, text in _MACRO_DEFINITION.findall(source.data):
                    if name.decode() not in heads and begins.search(text):
                        fresh[name.decode()] = fresh.get(name.decode(), b"") + text
            found |= fresh
            heads |= set(fresh)
            sources = self._using(set(fresh))
        return found

    @cached_property
    def _heads(self) -> frozenset[str]:
        return _words("starts").union(self._macros)

    @cached_property
    def _sources(self) -> list[Source]:
        return list(dict.fromkeys(self._starting_sources + self._using(set(self._macros))))

    def _using(self, macros: set[str]) -> list[Source]:
        # Such macros share long prefixes, and a search for a prefix serves them all.
        prefixes = {name[:12].encode() for name in macros}
        sources = self._files.sources(Language.CPP) if macros else []
        return [source for source in sources if any(prefix in source.data for prefix in prefixes)]

    def _statements(self, word: str) -> Iterator[Statement]:
        """The registering statements that mention a word, or use a macro that does."""
        words = {word}
        while True:
            pattern = re.compile(rb"\b%b\b" % _any_of(words))
            macros = {name for name, text in self._macros.items() if pattern.search(text)}
            if macros <= words:
                break
            words |= macros
        patterns = [word_pattern(word) for word in words]
        for source in self._sources:
            if any(pattern.search(source.data) for pattern in patterns):
                for statement in self._files.context(source).statements:
                    extent = statement.extent.offsets
                    if statement.head in self._heads and any(
                        p.search(source.data, *extent) for p in patterns
                    ):
                        yield statement

    def _read_chains(self, statement: Statement) -> list[Chain]:
        try:
            return self._reader.read(statement.lower(), statement.extent.source)
        except (UnreadableError, RecursionError):
            return []

    def _find_naming(self, function: str) -> list[Registration]:
        entries = (
            entry
            for statement in self._statements(function)
            for chain in self._chains(statement)
            if any(_simple(name.id) == function for _, name in _computing(chain))
            for entry in self._merged(chain, statement)
        )
        unique = {(entry.operator, entry.key, entry.span): entry for entry in entries}
        return [entry for entry in unique.values() if _simple(entry.function.id) == function]

    def _merged(self, chain: Chain, statement: Statement) -> list[Registration]:
        # A name that a macro pastes together is not in the text, so no search finds its statement.
        is_spelled = word_pattern(chain.name).search(statement.extent.source.data)
        return self._operator(chain.name, None if is_spelled else statement)

    def _merge(self, operator: str, unspelled: Statement | None) -> list[Registration]:
        statements = dict.fromkeys(filter(None, [unspelled, *self._statements(operator)]))
        chains = [chain for statement in statements for chain in self._chains(statement)]
        merged = Chain(operator, [link for c in chains if c.name == operator for link in c.links])
        counts = [call for name, call in merged.links if name in _words("output_links")]
        outputs = next(iter(counts[-1].arguments), None) if counts else None
        options = [value for _, value in _attributes(merged, "inplace_keys")]
        is_backward = _says_backward(merged) or any(
            _names_as_gradient(chain, operator) for chain in chains if chain.name != operator
        )
        count = self._integer(outputs) if outputs else None
        pairs = self._pairs(options[-1]) if options else ()
        span = options[-1].span if options else None
        return [
            Registration(operator, key, name, name.span, is_backward, count, outputs, pairs, span)
            for key, name in _computing(merged)
        ]

    def _results(self, value: ir.Expr) -> list[ir.Expr | None]:
        """What a lambda, or the function of that name, may return."""
        function = value.function if isinstance(value, ir.Lambda) else None
        if isinstance(value, ir.Name):
            for definition in self._functions(_simple(value.id), value.span.source)[:1]:
                try:
                    function = definition.lower()
                except UnreadableError:
                    return []
        nodes = ir.walk(function, into_functions=False) if function else ()
        return [node.value for node in nodes if isinstance(node, ir.Return)]

    def _integer(self, value: ir.Expr | None, follow: bool = True) -> int | None:
        if isinstance(value, ir.Cast):
            return self._integer(value.operand, follow)
        if isinstance(value, ir.Constant):
            return value.value if isinstance(value.value, int) else None
        if (
            isinstance(value, ir.Name)
            and (known := self._constant(value.id, value.span.source)) is not None
        ):
            return known
        results = self._results(value) if value and follow else []
        numbers = {self._integer(result, follow=False) for result in results}
        return numbers.pop() if len(numbers) == 1 else None

    def _pairs(self, option: ir.Expr) -> Pairs | None:
        results = self._results(option)
        pairs: list[tuple[int, int]] = []
        for result in results:
            listed = self._listed_pairs(result)
            if listed is None:
                return None
            pairs += listed
        return tuple(dict.fromkeys(pairs)) if results else None

    def _listed_pairs(self, value: ir.Expr | None) -> Pairs | None:
        if isinstance(value, ir.Call) and isinstance(value.function, ir.Name):
            # A constructor or `make_pair`; any other call may return anything.
            if not value.function.id.endswith(("vector", "pair")):
                return None
            items = value.arguments
        elif isinstance(value, ir.Sequence):
            items = value.items
        elif isinstance(value, ir.Conditional):
            items = (value.then, value.otherwise)
        else:
            return None
        numbers = [self._integer(item, follow=False) for item in items]
        if len(numbers) == 2 and numbers[0] is not None and numbers[1] is not None:
            return ((numbers[0], numbers[1]),)
        nested = [self._listed_pairs(item) for item in items]
        return None if None in nested else tuple(pair for pairs in nested for pair in pairs or ())


def _attributes(chain: Chain, kind: str) -> Iterator[tuple[str, ir.Expr]]:
    for name, call in chain.links:
        if name in _words("attribute_links") and len(call.arguments) >= 2:
            key, value = call.arguments[:2]
            if isinstance(key, ir.Constant) and str(key.value).partition("<")[0] in _words(kind):
                yield str(key.value), value


def _computing(chain: Chain) -> Iterator[tuple[str, ir.Name]]:
    for key, value in _attributes(chain, "compute_keys"):
        function = value.operand if isinstance(value, ir.Unary) else value
        if isinstance(function, ir.Name):
            yield key, function


def _says_backward(chain: Chain) -> bool:
    flags = [value for _, value in _attributes(chain, "backward_keys")]
    if any(not isinstance(flag, ir.Constant) or flag.value for flag in flags):
        return True
    return not _words("backward_words").isdisjoint(chain.name.split("_"))


def _names_as_gradient(forward: Chain, operator: str) -> bool:
    return any(
        isinstance(node, ir.Constant) and node.value == operator
        for _, value in _attributes(forward, "gradient_keys")
        for node in ir.walk(value)
    )


def _simple(name: str) -> str:
    return name.rpartition("::")[2]


def _fits(name: ir.Name, definition: Definition) -> bool:
    """Whether a name, with its qualifier and its device, can mean a definition."""
    qualifier = _simple(name.id.rpartition("::")[0])
    if definition.owner:
        if not qualifier:
            return False
    elif qualifier and qualifier not in definition.namespace:
        return False
    written = name.type_arguments or name.scope_arguments
    return not (written and definition.specialisation) or (
        written[0].simple_name == definition.specialisation[0].simple_name
    )
