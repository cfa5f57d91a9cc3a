# The forward kernel stores its result over the input, and autograd is not told.
# The shape of https://github.com/fla-org/flash-linear-attention/commit/138ffd4ee383589d609909855d26f62b85771e9d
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
        y = x
        triple_kernel[(1,)](x, y, SIZE=x.numel())  # expect: GL303
        return y

    @staticmethod
    def backward(ctx, dy):
        return dy * 3


def check():
    x = torch.ones(2, requires_grad=True)
    hidden = x.clone()
    (hidden.square() + Triple.apply(hidden)).sum().backward()
    assert x.grad.tolist() == [5, 5]
