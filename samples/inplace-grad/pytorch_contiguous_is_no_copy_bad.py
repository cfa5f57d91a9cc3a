# `contiguous()` returns the same tensor if it can, so the write reaches the other branch.
# The shape of https://github.com/NVIDIA/TransformerEngine/commit/0c8cf2c0318b2d2f2f364f9a2b582584f2f96658
import torch


class Damp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x / 2

    @staticmethod
    def backward(ctx, grad):
        return grad.contiguous().div_(2)  # expect: GL302


def check():
    x = torch.ones(2, requires_grad=True)
    residual = x.clone()
    (residual + Damp.apply(x)).backward(torch.ones(2))
    assert x.grad.tolist() == [1.5, 1.5]
