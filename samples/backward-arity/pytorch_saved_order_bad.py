# Saved tensors come back by position, whatever they are called.
# Forward and backward drift apart as in https://github.com/fla-org/flash-linear-attention/commit/fae210c0ca25370631ae1386f0c297d60033231f
import torch


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, gate):
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx, grad):
        gate, x = ctx.saved_tensors  # expect: GL501
        return grad * gate, grad * x


def check():
    x = torch.full((1,), 2.0, requires_grad=True)
    Gate.apply(x, torch.full((1,), 5.0)).backward()
    assert x.grad == 5
