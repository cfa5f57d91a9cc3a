"""A file named alone gets the very findings that have a place in it in a run over everything."""

from textwrap import dedent

import pytest

from gradlint import check_paths

INHERITED_FORWARD = {
    "named.py": """
        from torch import nn
        class Block(nn.Module):
            def forward(self, x):
                y = self.conv(x)
                return self.act(y) + y
        """,
    "heir.py": """
        from torch import nn
        from named import Block
        class Heir(Block):
            def __init__(self):
                super().__init__()
                self.conv = nn.Conv2d(3, 3, 1)
                self.act = nn.ReLU(inplace=True)
        """,
}
# Two backward functions share one faulty allocation, and only the second leads into the named file.
SHARED_CAUSE = {
    "named.py": """
        def spread(out, index, grad):
            out.index_add_(0, index, grad)
        """,
    "ops.py": """
        import torch
        from named import spread
        def run(grad, index, step):
            out = torch.empty_like(grad)
            step(out, index, grad)
            return out
        def own(out, index, grad):
            out.add_(grad)
        class First(torch.autograd.Function):
            @staticmethod
            def backward(ctx, grad):
                return run(grad, ctx.index, own)
        class Second(torch.autograd.Function):
            @staticmethod
            def backward(ctx, grad):
                return run(grad, ctx.index, spread)
        """,
}


@pytest.mark.parametrize("files", [INHERITED_FORWARD, SHARED_CAUSE], ids=["heir", "shared"])
def test_naming_a_file_changes_no_finding(tmp_path, files):
    (tmp_path / ".git").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(dedent(text))
    named = tmp_path / "named.py"
    everything = check_paths(tmp_path).findings
    expected = [f for f in everything if any(place.path == named for place in f.places)]
    assert expected
    assert check_paths(named).findings == expected
