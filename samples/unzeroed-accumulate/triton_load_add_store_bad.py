# A load, an addition and a store accumulate just as `+=` does.
# The shape of https://github.com/SpaceIm/pytorch/commit/de41d1ae0bcd0ac9270676c4a2ecf6abc5ca18e9
import torch
import triton
import triton.language as tl


@triton.jit
def sum_rows_kernel(rows, total, height, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    for row in range(height):
        so_far = tl.load(total + lanes)
        tl.store(total + lanes, so_far + tl.load(rows + row * WIDTH + lanes))


class AddBias(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bias):
        return x + bias

    @staticmethod
    def backward(ctx, dy):
        height, width = dy.shape
        dbias = dy.new_empty(width)  # expect: GL102
        sum_rows_kernel[(1,)](dy.contiguous(), dbias, height, WIDTH=width)
        return dy, dbias


def check():
    bias = torch.ones(4, requires_grad=True)
    AddBias.apply(torch.ones(3, 4), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3, 3, 3]
