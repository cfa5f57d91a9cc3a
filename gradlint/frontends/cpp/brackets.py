"""Skip over bracketed text without reading it, which is what makes an outline cheap."""

from __future__ import annotations

import re

from gradlint.frontends.cpp.masking import Code
from gradlint.frontends.cpp.tokens import TOKEN, Tokens

_BRACE = re.compile(r"[{}]")
_LINE_OR_BRACE = re.compile(r"[{};]|^[A-Za-z_]", re.MULTILINE)
_PARENTHESIS = re.compile(r"[(){]")
_SHALLOW_GROUP = re.compile(r"\((?:[^(){}]++|\([^(){}]*+\))*+\)")


class Brackets:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._closing = _pair_braces(code.text) or _pair_braces_by_layout(code.text)
        self._unclosed: set[int] = set()

    def tokens(self, start: int, end: int) -> Tokens:
        """The tokens of one scope. Parentheses and braces are there, but not what they hold."""
        text = self._code.text
        words: list[str] = []
        starts: list[int] = []
        while start < end:
            resume = end
            for match in TOKEN.finditer(text, start, end):
                word, position = match[1], match.start(1)
                if not word:
                    break
                words.append(word)
                starts.append(position)
                if word == "{":
                    closing = self._closing.get(position)
                    if closing is None:
                        continue
                elif word != "(" or (closing := self._closing_parenthesis(position, end)) is None:
                    continue
                words.append(text[closing])
                starts.append(closing)
                resume = closing + 1
                break
            start = resume
        return Tokens(self._code, text, words, starts)

    def _closing_parenthesis(self, start: int, end: int) -> int | None:
        text = self._code.text
        if start in self._unclosed:
            return None
        if match := _SHALLOW_GROUP.match(text, start, end):
            return match.end() - 1
        opened = []
        while match := _PARENTHESIS.search(text, start, end):
            start = match.end()
            if match[0] == "{":
                start = self._closing.get(match.start(), start - 1) + 1
            elif match[0] == "(":
                opened.append(match.start())
            else:
                opened.pop()
                if not opened:
                    return match.start()
        self._unclosed.update(opened)
        return None


def _pair_braces(text: str) -> dict[int, int] | None:
    """None if the braces do not balance."""
    closing = {}
    opened = []
    for match in _BRACE.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif opened:
            closing[opened.pop()] = match.start()
        else:
            return None
    return None if opened else closing


def _pair_braces_by_layout(text: str) -> dict[int, int]:
    """Confines a stray brace to its function: what starts in the first column ends there."""
    closing = {}
    opened: list[int] = []
    outer: list[int] = []  # the places in `opened` of definitions that start in the first column
    in_first_column = False
    for match in _LINE_OR_BRACE.finditer(text):
        position, found = match.start(), match[0]
        if found == "{":
            if in_first_column:
                outer.append(len(opened))
            opened.append(position)
        elif found == "}" and opened:
            if outer and text[position - 1] == "\n":
                del opened[outer[-1] + 1 :]
            elif (
                outer and outer[-1] == len(opened) - 1 and text.find("\n", opened[-1], position) > 0
            ):
                continue
            closing[opened.pop()] = position
            if outer and outer[-1] == len(opened):
                outer.pop()
        in_first_column = found not in "{};"
    return closing
