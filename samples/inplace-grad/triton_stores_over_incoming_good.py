# The repaired twin of triton_stores_over_incoming_bad.py, which describes the fault.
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
        return x * 3

    @staticmethod
    def backward(ctx, dy):
        dy = dy.contiguous()
        dx = torch.empty_like(dy)
        triple_kernel[(1,)](dy, dx, SIZE=dy.numel())
        return dx


def check():
    x = torch.ones(2, requires_grad=True)
    residual = x.clone()
    (residual + Triple.apply(x)).backward(torch.ones(2))
    assert x.grad.tolist() == [4, 4]
