"""deform_conv2d gives the mask no gradient when the offset needs none.

pip install paddlepaddle==3.3.1
"""

import paddle

for frozen in (False, True):
    image, weight = paddle.ones([1, 1, 2, 2]), paddle.ones([1, 1, 2, 2])
    offset, mask = paddle.zeros([1, 8, 1, 1]), paddle.ones([1, 4, 1, 1])
    offset.stop_gradient, mask.stop_gradient = frozen, False
    paddle.vision.ops.deform_conv2d(image, offset, weight, mask=mask).sum().backward()
    gradient = None if mask.grad is None else mask.grad.flatten().tolist()
    print(f"frozen offset {frozen}: mask.grad", gradient)
