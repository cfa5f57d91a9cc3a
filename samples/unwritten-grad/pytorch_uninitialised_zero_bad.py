# A gradient that should be zero is only allocated.
# The shape of https://github.com/wsttiger/pytorch/commit/621603169c19308e13ac071be803c92099c739c6
import torch


class Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return (x > 0).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        return grad.new_empty(1).expand_as(grad)  # expect: GL101


def check():
    x = torch.ones(2, requires_grad=True)
    Step.apply(x).sum().backward()
    assert x.grad.tolist() == [0, 0]
