"""A sparse convolution crashes in backward when its input needs no gradient.

pip install paddlepaddle==3.3.1
"""

import paddle

for frozen in (False, True):
    points = paddle.ones([1, 2, 2, 2, 1]).to_sparse_coo(4)
    points.stop_gradient = frozen
    layer = paddle.sparse.nn.Conv3D(1, 1, kernel_size=2)
    layer(points).values().sum().backward()
    print(f"frozen input {frozen}: sum of weight.grad", float(layer.weight.grad.sum()), flush=True)
