# Rows of padding sum to 0. Overwriting their NaN repairs the values, and not the gradient.
# The shape of https://github.com/pyg-team/pytorch_geometric/commit/5b0a425c481c9c9806384228d8ee26ad9f23d830
import torch


def shares(weights):
    totals = weights.sum(-1, keepdim=True)
    result = weights / totals.masked_fill(totals == 0, 1.0)
    return result


def check():
    weights = torch.tensor([[0.0, 0.0], [1.0, 3.0]], requires_grad=True)
    shares(weights)[:, 0].sum().backward()
    assert weights.grad.isfinite().all()
