# Short vectors take the series instead, but 0 times an infinite gradient is NaN.
# The shape of https://github.com/kornia/kornia/commit/45096032d9fbf3e1f55a6bf181a00d76d1f41061
import torch


def cosine_of_length(vectors):
    def exact(squared):
        return torch.cos(torch.sqrt(squared.clamp(min=1e-12)))

    squared = (vectors * vectors).sum(-1)
    is_long = (squared > 1e-6).to(squared.dtype)
    return is_long * exact(squared) + (1 - is_long) * (1 - squared / 2)


def check():
    vectors = torch.tensor([[0.0, 0.0], [1.0, 2.0]], requires_grad=True)
    cosine_of_length(vectors).sum().backward()
    assert vectors.grad.isfinite().all()
