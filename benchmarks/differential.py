"""Compares gradlint's verdict on random in-place programs with what torch does with them.

A program is faulty if it raises, or if its output or a gradient differs from that of its
out-of-place twin.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import torch

import gradlint
from benchmarks.differential_programs import WIDTH, Program, generate

WANTED_RECALL = 0.9
# A fault can hide behind saturation or normalisation, so inputs come in several sizes.
SCALES = (1.0, 0.01, 3.0, 10.0)


@dataclass
class Score:
    """The seeds of the programs, by outcome."""

    quiet: list[int] = field(default_factory=list)
    false_alarms: list[int] = field(default_factory=list)
    found: list[int] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)

    @property
    def recall(self) -> float:
        return len(self.found) / max(len(self.found) + len(self.missed), 1)


def execute(text: str, flag: bool, scale: float) -> list[torch.Tensor]:
    """The output, and the gradients of the input and of the first layer."""
    namespace: dict[str, Any] = {}
    exec(text, namespace)
    torch.manual_seed(SCALES.index(scale))
    net = namespace["Net"](flag)
    x = (scale * torch.randn(WIDTH, WIDTH) ** 3).requires_grad_()
    output = net(x)
    return [output, *torch.autograd.grad(output, [x, net.stem.weight], torch.randn(output.shape))]


def is_faulty(program: Program) -> bool:
    for flag, scale in product((False, True), SCALES):
        expected = execute(program.reference, flag, scale)
        try:
            actual = execute(program.text, flag, scale)
        except RuntimeError:
            return True
        pairs = zip(actual, expected, strict=True)
        if not all(torch.allclose(a, b, rtol=1e-4, atol=1e-4, equal_nan=True) for a, b in pairs):
            return True
    return False


def score(seeds: Iterable[int]) -> Score:
    result = Score()
    for seed in seeds:
        program = generate(seed)
        is_reported = bool(gradlint.check_source(program.text, "net.py", select=["GL3"]))
        if is_faulty(program):
            (result.found if is_reported else result.missed).append(seed)
        else:
            (result.false_alarms if is_reported else result.quiet).append(seed)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program and stop")
    options = parser.parse_args()
    if options.show is not None:
        print(generate(options.show).text)
        return 0

    torch.set_num_threads(1)
    result = score(range(options.seed, options.seed + options.programs))
    correct, faulty = result.quiet + result.false_alarms, result.found + result.missed
    print(f"correct: {len(correct)}, reported {len(result.false_alarms)}: {result.false_alarms}")
    print(f"faulty: {len(faulty)}, found {len(result.found)} ({result.recall:.1%})")
    print(f"missed: {result.missed}")
    return int(bool(result.false_alarms) or result.recall < WANTED_RECALL)


if __name__ == "__main__":
    sys.exit(main())
