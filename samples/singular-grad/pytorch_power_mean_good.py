# The root of a sum of powers is singular for a window of zeros. relu discards that gradient.
# The shape of https://github.com/pytorch/pytorch/pull/6766
import torch
import torch.nn.functional as F


def power_mean(signal, order, window):
    pooled = F.avg_pool1d(signal.abs().pow(order), window)
    return F.relu(pooled).pow(1.0 / order)


def check():
    signal = torch.tensor([[0.0, 0.0, 1.0, 2.0]], requires_grad=True)
    power_mean(signal, 2, 2).sum().backward()
    assert signal.grad.isfinite().all()
