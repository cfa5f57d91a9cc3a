"""grid_sample crashes in backward when the image needs no gradient.

pip install paddlepaddle==3.3.1
"""

import paddle

for frozen in (False, True):
    image = paddle.arange(9.0).reshape([1, 1, 3, 3])
    image.stop_gradient = frozen
    grid = paddle.to_tensor([[[[0.25, 0.25]]]], stop_gradient=False)
    paddle.nn.functional.grid_sample(image, grid).sum().backward()
    print(f"frozen image {frozen}: grid.grad", grid.grad.flatten().tolist(), flush=True)
