# A clamp to [-1, 1] keeps acos defined, but passes the infinite gradient at its bounds.
# The shape of https://github.com/facebookresearch/pytorch3d/commit/9f14e82b5aaabaaff9d63fb04e31702b3246ced6
import torch


def turn(matrix):
    cosine = (matrix[0, 0] + matrix[1, 1]) / 2
    return torch.acos(cosine.clamp(-1.0, 1.0))  # expect: GL401


def check():
    matrix = torch.eye(2, requires_grad=True)
    turn(matrix).backward()
    assert matrix.grad.isfinite().all()
