# The autotuner tries each config on the real buffers, so the sum is added several times.
# See https://triton-lang.org/main/python-api/generated/triton.autotune.html
import torch
import triton
import triton.language as tl


def time_once(launch, quantiles):
    """Stands in for the default timer, which needs a GPU."""
    launch()
    return [1.0 for _ in quantiles]


@triton.autotune(  # expect: GL102
    configs=[triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)],
    key=["WIDTH"],
    do_bench=time_once,
)
@triton.jit
def sum_rows_kernel(rows, total, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    tl.atomic_add(total + lanes, tl.load(rows + tl.program_id(0) * WIDTH + lanes))


class AddBias(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bias):
        return x + bias

    @staticmethod
    def backward(ctx, dy):
        height, width = dy.shape
        dbias = dy.new_zeros(width)
        sum_rows_kernel[(height,)](dy.contiguous(), dbias, WIDTH=width)
        return dy, dbias


def check():
    bias = torch.ones(4, requires_grad=True)
    AddBias.apply(torch.ones(3, 4), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3, 3, 3]
