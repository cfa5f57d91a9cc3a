# An epsilon protects a root only from inside it.
# The shape of https://github.com/asteroid-team/asteroid/commit/7595bdff8f2970a0791b4a005c9408cf58f7a21e
import torch

EPS = 1e-8


def phase(real, imaginary):
    magnitude = torch.sqrt(real * real + imaginary * imaginary) + EPS  # expect: GL401
    return real / magnitude


def check():
    real = torch.tensor([0.0, 1.0], requires_grad=True)
    phase(real, torch.zeros(2)).sum().backward()
    assert real.grad.isfinite().all()
