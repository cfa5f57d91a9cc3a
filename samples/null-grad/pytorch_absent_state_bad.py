# The helper gives `None` for a state that was not passed, and backward converts it regardless.
# The shape of https://github.com/fla-org/flash-linear-attention/commit/cdbd3ac6f81073b504c3c3922dd303d1324f1565
import torch


def offset_gradients(grad, state):
    dstate = None
    if state is not None:
        dstate = torch.zeros_like(state)
        dstate += grad.sum(0)
    return grad, dstate


class Offset(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, state):
        ctx.save_for_backward(state)
        return x.clone() if state is None else x + state

    @staticmethod
    def backward(ctx, grad):
        (state,) = ctx.saved_tensors
        dx, dstate = offset_gradients(grad, state)
        return dx, dstate.to(grad.dtype)  # expect: GL104


def check():
    x = torch.ones(2, requires_grad=True)
    try:
        Offset.apply(x, None).sum().backward()
    except AttributeError as error:
        raise AssertionError("backward used a gradient that is None") from error
    assert x.grad.tolist() == [1, 1]
