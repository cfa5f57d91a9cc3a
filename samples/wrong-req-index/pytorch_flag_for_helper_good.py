# A request that is handed to a helper must be that of the gradient which the helper computes.
# The shape of https://github.com/facebookresearch/pytorch3d/commit/154ace4ba45986f61203d6cd4fb61da28f8c8e95
import torch


def tint_gradients(grad, colour, strength, want_colour, want_strength):
    return grad * strength * want_colour, grad * colour * want_strength


class Tint(torch.autograd.Function):
    @staticmethod
    def forward(ctx, colour, background, strength):
        ctx.save_for_backward(colour, strength)
        return colour * strength + background

    @staticmethod
    def backward(ctx, grad):
        colour, strength = ctx.saved_tensors
        want_colour = ctx.needs_input_grad[0]
        want_strength = ctx.needs_input_grad[2]
        grad_colour, grad_strength = tint_gradients(
            grad, colour, strength, want_colour, want_strength
        )
        return grad_colour, None, grad_strength


def check():
    strength = torch.ones(1, requires_grad=True)
    Tint.apply(torch.full((1,), 3.0), 0.5, strength).backward()
    assert strength.grad == 3
