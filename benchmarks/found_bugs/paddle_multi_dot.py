"""linalg.multi_dot raises in backward when one factor needs no gradient.

pip install paddlepaddle==3.3.1
"""

import paddle

for frozen in (False, True):
    a = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    b = paddle.to_tensor([[3.0], [4.0]], stop_gradient=frozen)
    paddle.linalg.multi_dot([a, b]).sum().backward()
    print(f"frozen b {frozen}: a.grad", a.grad.flatten().tolist(), flush=True)
