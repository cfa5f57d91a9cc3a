# A sigmoid rounds to 1 for a confident score, and a focus below 1 is a root.
# The shape of https://github.com/kornia/kornia/commit/36131d769ea3a4d41d1789f7bb72b5325c294611
import torch
import torch.nn.functional as F


def focused_loss(scores, focus=2.0):
    doubt = 1 - torch.sigmoid(scores)
    return -(doubt**focus) * F.logsigmoid(scores)  # expect: GL401


def check():
    scores = torch.tensor([0.0, 20.0], requires_grad=True)
    focused_loss(scores, focus=0.5).sum().backward()
    assert scores.grad.isfinite().all()
