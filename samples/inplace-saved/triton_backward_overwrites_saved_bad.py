# Backward turns a saved tensor into the gradient, so a second pass starts from the wrong values.
# The shape of https://github.com/SpaceIm/pytorch/commit/507ddc4cde01a6f7e437c855ef9d4bdb7c11fa30
import torch
import triton
import triton.language as tl


@triton.jit
def product_kernel(first, second, result, SIZE: tl.constexpr):
    lanes = tl.arange(0, SIZE)
    tl.store(result + lanes, tl.load(first + lanes) * tl.load(second + lanes))


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(2 * x)
        return x * x

    @staticmethod
    def backward(ctx, dy):
        (slope,) = ctx.saved_tensors
        dx = slope
        product_kernel[(1,)](dy.contiguous(), slope, dx, SIZE=dy.numel())  # expect: GL303
        return dx


def check():
    x = torch.ones(2, requires_grad=True)
    y = Square.apply(x)
    for _ in range(2):
        (dx,) = torch.autograd.grad(y, x, torch.full((2,), 3.0), retain_graph=True)
        assert dx.tolist() == [6, 6]
