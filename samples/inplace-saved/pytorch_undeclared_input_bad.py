# A forward that overwrites its input must say so, or later uses of it get a wrong gradient.
# The shape of https://github.com/wsttiger/pytorch/commit/35cf380ed192f3c4a9f739f0fcac5dd3f74c1831
import torch


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.mul_(2)  # expect: GL303

    @staticmethod
    def backward(ctx, grad):
        return grad * 2


def check():
    x = torch.ones(1, requires_grad=True)
    hidden = x.clone()
    total = Double.apply(hidden) + hidden
    total.backward()
    # The function is linear and x is 1, so its value is its slope.
    assert x.grad == total
