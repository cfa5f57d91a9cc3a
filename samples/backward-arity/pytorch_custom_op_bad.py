# A custom operator's backward returns one value for each input, also for a number.
# The shape of https://github.com/fla-org/flash-linear-attention/commit/727b219b6dff319f351ab507a654dc9c5f01a2ef
import torch


@torch.library.custom_op("samples::stretch", mutates_args=())
def stretch(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x * factor


def remember(ctx, inputs, output):
    _, ctx.factor = inputs


def stretch_backward(ctx, grad):
    return grad * ctx.factor  # expect: GL501


stretch.register_autograd(stretch_backward, setup_context=remember)


def check():
    x = torch.ones(1, requires_grad=True)
    stretch(x, 3.0).backward()
    assert x.grad == 3
