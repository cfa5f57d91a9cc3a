"""Wraps a few lines in the module or function that they need."""

from textwrap import dedent, indent

import gradlint

IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def check(code, **options):
    return gradlint.check_source(IMPORTS + dedent(code), "model.py", **options)


def codes(code, **options):
    return [finding.rule for finding in check(code, **options)]


def module(forward, init="", parameters="", name="Net"):
    """A module with the layers `lin` and `bn`."""
    return (
        f"class {name}(nn.Module):\n"
        f"    def __init__(self, {parameters}):\n"
        "        super().__init__()\n"
        "        self.lin, self.bn = nn.Linear(3, 3), nn.BatchNorm1d(3)\n"
        f"{indent(dedent(init), ' ' * 8)}\n"
        "    def forward(self, x):\n"
        f"{indent(dedent(forward), ' ' * 8)}\n"
    )


def function(body, parameters="x, y"):
    return f"def f({parameters}):\n{indent(dedent(body), ' ' * 4)}\n"
