"""The typed form of `frameworks/*/buffers.toml`. docs/frameworks.md describes each key."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from gradlint.frameworks import ProjectVocabulary, Table, read_tables

# An argument: its index (negative from the end), a keyword, "self", "all", or "<n>" for the n-th
# template argument.
Position = int | str


@dataclass(frozen=True)
class Primitive:
    """What a call does, for calls whose body is not followed."""

    does: str
    target: tuple[Position, ...] = ()
    arity: tuple[int, ...] = ()
    only: tuple[str, ...] = ()  # the forms of the target that it applies to
    when: str = ""  # a pattern that the call's text must hold
    keywords: tuple[str, ...] = ()  # the names of the first parameters
    value: Position | None = None
    request: Position | None = None
    beta: tuple[Position, ...] = ()  # one for each target
    wanted: Position | None = None
    adding: Position | None = None
    offset: tuple[Position, ...] = ()
    mask: tuple[Position, ...] = ()
    end: Position | None = None  # a pointer past the target, which is not read
    discards: Position | None = None
    form: str = ""
    operator: str = ""
    method: str = ""
    skip: int = 0
    unless_defined: bool = False  # follow the body instead, if the project has it
    zero: bool = False
    shares: bool = False  # the target takes over the other arguments' memory
    scatters: bool = False
    reduces: bool = False
    allocates: bool = False
    accepts_null: bool = False


@dataclass(frozen=True)
class ParameterRole:
    match: str
    role: str
    repeats: bool = False
    trailing: bool = False  # no other parameter follows them


@dataclass(frozen=True)
class EntryPattern:
    """How one kind of backward function is recognised, and what its parameters are."""

    language: str = "C++"
    name: str = ""
    not_name: str = ""
    header: str = ""
    body: str = ""
    file: str = ""
    base: str = ""
    parameters: tuple[ParameterRole, ...] = ()
    members: tuple[ParameterRole, ...] = ()
    registered: bool = False  # a registration as a backward operator stands in for the name
    named_by: str = ""  # a call in the same file that makes any function an entry point
    unless_called: str = ""  # in the "file" or the "project": then it is another's helper
    count_from: str = ""
    default_count: int = 0
    returns_gradients: bool = False
    is_forward: bool = False


@dataclass(frozen=True)
class Contract:
    """What the runtime promises and asks for."""

    # The names of the requests "null", "write" and "add", for messages; those left out never occur.
    requests: dict[str, str] = field(default_factory=dict)
    parameter_requests: dict[str, str] = field(default_factory=dict)
    gradient_name: str = "{}"  # for messages, from the subscript that gives the output
    output_form: str = "handle"
    # The forms of view on which a method that no entry describes only reads.
    pure_forms: Sequence[str] = ("map", "element")
    # The forms of view whose memory a `const` parameter protects.
    const_forms: Sequence[str] = ("pointer",)
    zeroed_on_write: bool = False
    # An output holds garbage only once the code has allocated it or asked for its memory.
    allocates_outputs: bool = True
    may_refuse_gradient: bool = False
    # How shape inference is found, and how it insists on the output that stands for OUTPUT.
    inference_suffix: str = ""
    insists: str = ""
    null_write_harms: bool = False
    zeroing_help: str = "zero it"
    adding_help: str = "add to it when that is requested"


class Vocabulary:
    """One framework's words, on top of the common ones and under the project's own."""

    def __init__(self, name: str, project: ProjectVocabulary) -> None:
        tables = read_tables("buffers")
        own, common = tables[name], tables["common"]
        self.name = name
        self.contract = Contract(**own.get("contract", {}))
        self.constants: dict[str, int] = own.get("constants", {})
        self.zeroed_twins: dict[str, str] = own.get("zeroed_twins", {})
        self.devices = {key: re.compile(text) for key, text in common["devices"].items()}
        self._words = {
            key: re.compile(text)
            for key, text in {**common["words"], **own.get("words", {})}.items()
        }
        self._named: dict[str, list[Primitive]] = {}
        self._patterns: list[tuple[re.Pattern[str], Primitive]] = []
        for entry in (*_project_calls(project), *own.get("calls", ()), *common["calls"]):
            self._learn(entry)
        self._found: dict[tuple[str, ...], tuple[Primitive, ...]] = {}
        self._matched: dict[tuple[str, str], bool] = {}

    def _learn(self, entry: Table) -> None:
        settings = {key: value for key, value in entry.items() if key not in ("names", "pattern")}
        for key in ("target", "arity", "only", "keywords", "beta", "offset", "mask"):
            if key in settings:
                settings[key] = _as_tuple(settings[key])
        primitive = Primitive(**settings)
        for name in entry.get("names", "").split():
            self._named.setdefault(name, []).append(primitive)
        if "pattern" in entry:
            self._patterns.append((re.compile(entry["pattern"]), primitive))

    def primitives(self, *spellings: str) -> tuple[Primitive, ...]:
        """What a call may be, given its name from the fullest spelling to the shortest."""
        found = self._found.get(spellings)
        if found is None:
            exact = [primitive for name in spellings for primitive in self._named.get(name, ())]
            loose = [p for pattern, p in self._patterns if any(map(pattern.fullmatch, spellings))]
            found = self._found[spellings] = (*exact, *loose)
        return found

    def is_word(self, kind: str, text: str) -> bool:
        """Whether a name is of a kind that `[words]` describes."""
        found = self._matched.get((kind, text))
        if found is None:
            found = self._matched[kind, text] = self.occurs(kind, text)
        return found

    def occurs(self, kind: str, text: str) -> bool:
        return kind in self._words and self._words[kind].search(text) is not None

    def device_of(self, text: str) -> str | None:
        return next((name for name, words in self.devices.items() if words.search(text)), None)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def _project_calls(project: ProjectVocabulary) -> list[Table]:
    def spelled(*names: str) -> str:
        return " ".join(f"{name} .{name}" for name in names)

    return [
        *(
            {"names": spelled(n), "does": "write", "target": i, "zero": True}
            for n, i in project.zeroes
        ),
        *({"names": spelled(n), "does": "write", "target": i} for n, i in project.overwrites),
        *({"names": spelled(n), "does": "add", "target": i} for n, i in project.accumulates),
        {"names": spelled(*project.zeroed_allocators), "does": "allocate", "zero": True},
        {"names": spelled(*project.uninitialised_allocators), "does": "allocate"},
        {"names": spelled(*project.aborts), "does": "abort"},
        {"names": spelled(*project.harmless), "does": "measure"},
        {"names": spelled(*project.loop_macros), "does": "loop"},
    ]


@cache
def vocabulary_of(framework: str, project: ProjectVocabulary) -> Vocabulary:
    return Vocabulary(framework, project)


@cache
def entry_patterns() -> tuple[tuple[str, EntryPattern], ...]:
    patterns = []
    for framework, table in read_tables("buffers").items():
        for entry in table.get("entries", ()):
            roles: Table = {
                key: tuple(ParameterRole(**role) for role in entry.get(key, ()))
                for key in ("parameters", "members")
            }
            patterns.append((framework, EntryPattern(**{**entry, **roles})))
    return tuple(patterns)
