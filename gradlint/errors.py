"""The one exception that a caller has to expect."""

from __future__ import annotations

from collections.abc import Iterable


class GradlintError(Exception):
    """A path, an option, a config or a baseline is wrong. The message is one line for the user."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Names the choice that is nearest to a mistyped word."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0)
    return f"the nearest valid one is '{by_lower_case[nearest[0]]}'" if nearest else "there is none"
