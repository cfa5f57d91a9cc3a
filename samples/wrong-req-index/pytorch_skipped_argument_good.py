# Requests are numbered like forward's arguments, and those that are not tensors count.
# The shape of https://github.com/wsttiger/pytorch/commit/4ab4938cf0ce821dc45aaaeb804a8ba0723424e2
import torch


class Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx, first, share, second):
        ctx.share = share
        return first * (1 - share) + second * share

    @staticmethod
    def backward(ctx, grad):
        grad_first = grad_second = None
        if ctx.needs_input_grad[0]:
            grad_first = grad * (1 - ctx.share)
        if ctx.needs_input_grad[2]:
            grad_second = grad * ctx.share
        return grad_first, None, grad_second


def check():
    second = torch.ones(1, requires_grad=True)
    Blend.apply(torch.ones(1), 0.25, second).backward()
    assert second.grad == 0.25
