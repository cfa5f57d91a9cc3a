# The repaired twin of pytorch_uninitialised_zero_bad.py, which describes the fault.
import torch


class Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return (x > 0).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        return grad.new_zeros(1).expand_as(grad)


def check():
    x = torch.ones(2, requires_grad=True)
    Step.apply(x).sum().backward()
    assert x.grad.tolist() == [0, 0]
