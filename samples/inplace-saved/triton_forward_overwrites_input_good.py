# The repaired twin of triton_forward_overwrites_input_bad.py, which describes the fault.
import torch
import triton
import triton.language as tl


@triton.jit
def triple_kernel(source, target, SIZE: tl.constexpr):
    lanes = tl.arange(0, SIZE)
    tl.store(target + lanes, 3 * tl.load(source + lanes))


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.empty_like(x)
        triple_kernel[(1,)](x, y, SIZE=x.numel())
        return y

    @staticmethod
    def backward(ctx, dy):
        return dy * 3


def check():
    x = torch.ones(2, requires_grad=True)
    hidden = x.clone()
    (hidden.square() + Triple.apply(hidden)).sum().backward()
    assert x.grad.tolist() == [5, 5]
