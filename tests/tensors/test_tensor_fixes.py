"""What the fixes write, and which of them are safe."""

import pytest
from tensor_snippets import IMPORTS, module

from gradlint.cli import main


def fixed(tmp_path, forward, *options):
    path = tmp_path / "model.py"
    path.write_text(IMPORTS + module(forward))
    main(["check", "--fix", *options, str(path)])
    return path.read_text().removeprefix(IMPORTS)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = x.relu()\ny -= x + 1\nreturn y", "y = x.relu()\ny = y - (x + 1)\nreturn y"),
        ("return x.exp().mul_(2)", "return x.exp().mul(2)"),
        ("y = x.exp()\ny.mul_(2).add_(1)\nreturn y", "y = x.exp()\ny = y.mul(2).add_(1)\nreturn y"),
        ("return F.elu(x.exp(), inplace=True)", "return F.elu(x.exp(), inplace=False)"),
        (
            "y = x.exp()\nif self.a:\n    y += 1\nelse:\n    y *= 2\nreturn y",
            "y = x.exp()\nif self.a:\n    y = y + 1\nelse:\n    y = y * 2\nreturn y",
        ),
    ],
)
def test_write_that_nothing_else_sees_is_fixed_safely(tmp_path, before, after):
    assert fixed(tmp_path, before) == module(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.relu_() + x", "return x.relu() + x"),
        ("y = x.sin()\nx += 1\nreturn x + y", "y = x.sin()\nx = x + 1\nreturn x + y"),
        ("return x.var().sqrt()", "return x.var().clamp(min=1e-12).sqrt()"),
        (
            "return torch.log(1 - x.sigmoid())",
            "return torch.log((1 - x.sigmoid()).clamp(min=1e-12))",
        ),
    ],
)
def test_fix_that_can_change_a_value_is_unsafe(tmp_path, before, after):
    assert fixed(tmp_path, before) == module(before)
    assert fixed(tmp_path, before, "--unsafe-fixes") == module(after)


def test_change_to_a_layer_is_unsafe(tmp_path):
    forward = "return nn.ELU(inplace=True)(x.exp())"
    assert fixed(tmp_path, forward) == module(forward)
    assert fixed(tmp_path, forward, "--unsafe-fixes") == module(forward.replace("True", "False"))


def test_write_through_a_view_has_no_fix(tmp_path):
    forward = "y = x.exp()\ny[0].mul_(2)\nreturn y"
    assert fixed(tmp_path, forward, "--unsafe-fixes") == module(forward)
