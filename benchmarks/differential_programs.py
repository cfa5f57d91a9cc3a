"""Small random modules, each written twice: with in-place operations, and without."""

from __future__ import annotations

import random
from dataclasses import dataclass

WIDTH = 6

# In each form, {a} and {b} are tensors of shape (WIDTH, WIDTH).
_PURE = [
    *(f"torch.{name}({{a}})" for name in ("relu", "sigmoid", "tanh", "sin", "cos", "abs")),
    *(
        f"F.{name}({{a}})"
        for name in ("gelu", "silu", "elu", "leaky_relu", "softplus", "hardswish")
    ),
    "torch.exp({a} / 8)",
    "{a}.softmax(-1)",
    "F.log_softmax({a}, dim=1)",
    "{a}.clamp(-0.5, 0.5)",
    "{a} ** 2",
    "{a} * 2",
    "{a} + 1",
    "{a}.clone()",
    "{a}.cumsum(0)",
    "{a} + {b}",
    "{a} - 3 * {b}",
    "{a} * {b}",
    "{a} @ {b}",
    "{a} * self.scale",
    "{a} - {a}.mean(0)",
    "{a} / (1 + {b}.norm())",
    "torch.maximum({a}, {b}.flip(0))",
    "torch.where(MASK, {a}, {b})",
    "torch.cat([{a}[:2], {b}[2:]])",
    "{a}.t().contiguous()",
]
_ALIASES = [
    "{a}",
    "{a}.contiguous()",
    "{a}.float()",
    "{a}.view_as({a})",
    "{a}.t()",
    "{a}[:, :]",
    "{a}.unsqueeze(0).squeeze(0)",
]
# An expression, and its out-of-place twin.
_IN_PLACE = [
    ("F.relu({a}, inplace=True)", "F.relu({a})"),
    ("F.leaky_relu({a}, 0.1, True)", "F.leaky_relu({a}, 0.1)"),
    ("F.silu({a}, inplace=True)", "F.silu({a})"),
    ("torch.relu_({a})", "torch.relu({a})"),
    *((f"{{a}}.{name}_()", f"{{a}}.{name}()") for name in ("sigmoid", "tanh", "sin")),
    ("{a}.mul_(1.5)", "{a}.mul(1.5)"),
    ("{a}.add_({b})", "{a}.add({b})"),
]
# A statement that updates {a}, and its twin.
_UPDATES = [
    ("{a} += {b}", "{a} = {a} + {b}"),
    ("{a} -= 0.25", "{a} = {a} - 0.25"),
    ("{a} *= {b}", "{a} = {a} * {b}"),
    ("{a} *= {a}.sigmoid()", "{a} = {a} * {a}.sigmoid()"),
    ("{a} /= 3", "{a} = {a} / 3"),
    ("{a} += torch.sin({a})", "{a} = {a} + torch.sin({a})"),
    ("{a}.mul_(2).add_(1)", "{a} = {a}.mul(2).add(1)"),
    ("{a}.masked_fill_(MASK, 0.7)", "{a} = {a}.masked_fill(MASK, 0.7)"),
    ("{a}[:, 0] = 0.9", "{a} = {a}.clone(); {a}[:, 0] = 0.9"),
    ("{a}[1] += 2", "{a} = {a}.clone(); {a}[1] += 2"),
    # Deliberate writes through a view.
    ("{a}[2].zero_()", "{a} = {a}.clone(); {a}[2].zero_()"),
    ("{a}.t().add_(0.4)", "{a} = {a} + 0.4"),
]
_LINEAR = f"nn.Linear({WIDTH}, {WIDTH})"
_LAYERS = [
    "nn.Identity()",
    "nn.Tanh()",
    _LINEAR,
    f"nn.BatchNorm1d({WIDTH})",
    f"nn.LayerNorm({WIDTH})",
    *(f"nn.{name}(inplace={{inplace}})" for name in ("ReLU", "LeakyReLU", "ELU", "SiLU")),
    f"nn.Sequential(nn.ReLU({{inplace}}), {_LINEAR})",
    f"nn.Sequential({_LINEAR}, nn.ReLU({{inplace}}))",
    f"{_LINEAR} if flag else nn.Identity()",
]
_TEMPLATE = """\
import torch
import torch.nn.functional as F
from torch import nn

MASK = torch.eye({width}) > 0


class Net(nn.Module):
    def __init__(self, flag):
        super().__init__()
        self.flag = flag
        self.stem = nn.Linear({width}, {width})
        self.scale = nn.Parameter(torch.randn({width}))
{layers}
    def forward(self, x):
        v0 = self.stem(x)
{body}
"""


@dataclass(frozen=True)
class Program:
    text: str
    reference: str


def generate(seed: int) -> Program:
    writer = _Writer(random.Random(seed))
    for _ in range(writer.random.randint(2, 7)):
        writer.add_statement()
    return writer.finish()


class _Writer:
    def __init__(self, generator: random.Random) -> None:
        self.random = generator
        self.names = ["v0"]
        self.unread = {"v0"}
        self.layers: list[str] = []
        self.lines: list[tuple[str, str]] = []

    def add_statement(self) -> None:
        pick = self.random
        a = self.names[-1] if pick.random() < 0.6 else pick.choice(self.names)
        b = pick.choice(self.names)
        kind = pick.choices(["pure", "alias", "layer", "in place", "update"], [5, 2, 3, 2, 3])[0]
        target = a if kind == "update" or pick.random() < 0.3 else f"v{len(self.names)}"
        if kind == "update":
            forms = pick.choice(_UPDATES)
        else:
            first, second = self._expression(kind)
            forms = (f"{target} = {first}", f"{target} = {second}")
        prefix = "if self.flag: " if target == a and pick.random() < 0.2 else ""
        self.lines.append((prefix + forms[0].format(a=a, b=b), prefix + forms[1].format(a=a, b=b)))
        self.unread -= {a, b} if "{b}" in forms[0] else {a}
        self.unread.add(target)
        if target not in self.names:
            self.names.append(target)

    def _expression(self, kind: str) -> tuple[str, str]:
        if kind == "in place":
            return self.random.choice(_IN_PLACE)
        if kind == "layer":
            self.layers.append(self.random.choice(_LAYERS))
            form = f"self.layer{len(self.layers) - 1}({{a}})"
        else:
            form = self.random.choice(_PURE if kind == "pure" else _ALIASES)
        return form, form

    def finish(self) -> Program:
        """All that was computed is returned, and some values that were already read."""
        outputs = [name for name in self.names if name in self.unread or self.random.random() < 0.2]
        result = f"return torch.stack([{', '.join(outputs)}])"
        texts = []
        for side, inplace in enumerate((True, False)):
            layers = "".join(
                f"        self.layer{number} = {layer.format(inplace=inplace)}\n"
                for number, layer in enumerate(self.layers)
            )
            lines = [*(line[side] for line in self.lines), result]
            body = "\n".join(f"        {line}" for line in lines)
            texts.append(_TEMPLATE.format(width=WIDTH, layers=layers, body=body))
        return Program(*texts)
