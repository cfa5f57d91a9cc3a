"""Find the name and the end of a declaration among the tokens of a scope."""

from __future__ import annotations

from dataclasses import dataclass

from gradlint.frontends.cpp import words as kinds
from gradlint.frontends.cpp.tokens import Tokens


@dataclass(slots=True)
class Declarator:
    """Token indices in `Owner<T>::name<U>(parameters)`, or in `MACRO(name)(parameters)`.

    `type (name)(parameters)`, which keeps a macro of that name away, counts as the second form.
    """

    first: int
    name: int
    parameters: int
    made_by_macro: bool = False


@dataclass(slots=True)
class Header:
    """What comes before the token `stop`: a `;`, `=`, body or `namespace`, or the scope's end."""

    stop: int
    declarator: Declarator | None = None
    class_key: int | None = None
    template: int | None = None  # the `<` of the last template header


def scan(tokens: Tokens, index: int) -> Header:
    words = tokens.words
    header = Header(index)
    first = name = index
    settled = False  # by `:` or `->`, after which no name is the function's
    initialisers = False
    while index < tokens.count:
        word = words[index]
        if word in (";", "=", "}", "namespace"):
            break
        if word == "{":
            if not (initialisers and words[index - 1] not in (")", "}", "...")):
                break
        elif word == ":" or word == "->":
            initialisers |= word == ":" and _has_function(tokens, header)
            settled = True
        elif word == "template" and words[index + 1] == "<":
            header.template = index = index + 1
        elif settled:
            pass
        elif word in kinds.CLASS_KEYS:
            if header.class_key is None:
                header.class_key = index
        elif word == "(":
            _consider(tokens, header, Declarator(first, name, index))
        elif kinds.is_word(word):
            if word in kinds.DECLTYPE or (word in kinds.ATTRIBUTES and words[index + 1] == "("):
                index += 1
            else:
                name = index
                before = index - (words[index - 1] == "~")
                if words[before - 1] != "::" or words[before - 2] in kinds.FUNDAMENTAL_TYPES:
                    first = before
                if word == "operator":
                    index = tokens.find(("(", ";"), tokens.after(index + 1), tokens.count)
                    continue
        index = tokens.after(index)
    header.stop = min(index, tokens.count)
    if header.class_key is not None and not _has_function(tokens, header):
        header.declarator = None
    return header


def _has_function(tokens: Tokens, header: Header) -> bool:
    """In `struct ALIGN(8) name`, the call is an attribute."""
    found = header.declarator
    if found is None or header.class_key is None:
        return found is not None
    return found.made_by_macro or not _is_attribute(tokens.words[found.name])


def _is_attribute(word: str) -> bool:
    return kinds.is_macro(word) or kinds.is_reserved(word)


def _is_shielded_name(tokens: Tokens, opener: int) -> bool:
    words = tokens.words
    follows_type = words[opener - 1] in kinds.FUNDAMENTAL_TYPES or words[opener - 1] == ">"
    if not follows_type or words[opener + 2] != "(":
        return False
    return tokens.span(opener, opener + 2).text.strip("() ").isidentifier()


def _consider(tokens: Tokens, header: Header, candidate: Declarator) -> None:
    """Of several `name(...)`, the function is the last that is not an attribute-like macro."""
    words = tokens.words
    word = words[candidate.name]
    best = header.declarator
    if word != "operator":
        if best and best.name == candidate.name and candidate.parameters == best.name + 3:
            best.parameters, best.made_by_macro = candidate.parameters, True
            return
        opener = candidate.parameters
        if _is_shielded_name(tokens, opener):
            header.declarator = Declarator(opener, opener - 1, opener + 2, made_by_macro=True)
            return
        after_name = candidate.name + 1
        if words[after_name] == "<":
            after_name = tokens.after(after_name)
        if after_name != candidate.parameters or not kinds.is_identifier(word):
            return
        if word in kinds.ATTRIBUTES or word in kinds.FUNDAMENTAL_TYPES:
            return
    is_attribute = _is_attribute(word) and words[tokens.after(candidate.parameters)] != "("
    if best is None or not is_attribute or _is_attribute(words[best.name]):
        header.declarator = candidate
