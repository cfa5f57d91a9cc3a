"""Findings in a project's own tests have low confidence."""

import pytest

OPERATOR = """
import torch

class Pick(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, rows):
        ctx.save_for_backward(x, rows)
        return x[rows]

    @staticmethod
    def backward(ctx, grad):
        x, rows = ctx.saved_tensors
        out = torch.empty_like(x)
        out.index_add_(0, rows, grad)
        return out, None
"""
TEST = "\ndef test_pick():\n    assert Pick\n"


@pytest.mark.parametrize(
    ("name", "tests", "confidence", "status"),
    [
        ("test_pick.py", TEST, "low", "unknown"),
        ("pick_test.py", TEST, "low", "unknown"),
        ("test_pick.py", "", "high", "finding"),
        ("pick.py", TEST, "high", "finding"),
    ],
)
def test_both_the_name_and_a_test_make_a_test_module(bare, name, tests, confidence, status):
    bare.write(name, OPERATOR + tests)
    findings = bare.report("--min-confidence", "low")["findings"]
    assert [finding["confidence"] for finding in findings] == [confidence]
    assert bare.run("coverage", "--format", "json").json["summary"][status] == 1
