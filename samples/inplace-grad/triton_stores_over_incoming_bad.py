# The kernel reuses the incoming gradient's memory, which the residual branch shares.
# The shape of https://github.com/linkedin/Liger-Kernel/commit/563e5e53537f920533ccaf75a3409c57315a68bc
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
        dx = dy
        triple_kernel[(1,)](dy, dx, SIZE=dy.numel())  # expect: GL302
        return dx


def check():
    x = torch.ones(2, requires_grad=True)
    residual = x.clone()
    (residual + Triple.apply(x)).backward(torch.ones(2))
    assert x.grad.tolist() == [4, 4]
