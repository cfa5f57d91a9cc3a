# The repaired twin of pytorch_contiguous_is_no_copy_bad.py, which describes the fault.
import torch


class Damp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x / 2

    @staticmethod
    def backward(ctx, grad):
        return grad.contiguous().div(2)


def check():
    x = torch.ones(2, requires_grad=True)
    residual = x.clone()
    (residual + Damp.apply(x)).backward(torch.ones(2))
    assert x.grad.tolist() == [1.5, 1.5]
