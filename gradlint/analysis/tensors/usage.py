"""Signs around a function that it is not used in training."""

from __future__ import annotations

import re
from pathlib import Path

from gradlint.analysis.tensors import triage
from gradlint.analysis.tensors.values import Gradient, Place
from gradlint.analysis.tensors.vocabulary import Vocabulary

_ASSIGNED = re.compile(r"^\s*(\w+) = ")
_TEST_IMPORT = re.compile(rb"(?m)^(import|from) (unittest|pytest)\b")


def is_trained(place: Place, gradient: Gradient, root: Path, vocabulary: Vocabulary) -> bool:
    """Metrics, data loaders and the helpers of tests seldom are."""
    source, function = place.span.source, place.frame.definition
    path = source.path.with_suffix("")
    parts = path.relative_to(root).parts if path.is_relative_to(root) else path.parts[-2:]
    if any(vocabulary.suggests("untrained_path", part) for part in parts):
        return False
    if function is None or triage.disclaims_gradients(function, vocabulary):
        return False
    if _TEST_IMPORT.search(source.data):
        return function.name == vocabulary.spelling["forward"]
    labels = [function.name, *_ASSIGNED.findall(source.line(place.span.line))]
    is_metric = any(vocabulary.suggests("metric", label) for label in labels)
    return gradient is Gradient.LIKELY or not is_metric
