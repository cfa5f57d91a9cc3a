"""split_v2 overwrites its gradient under grad_req='add'; split adds.

pip install mxnet==1.9.1 'numpy<1.24'
"""

from mxnet import autograd, nd

for name, split in (
    ("split", lambda x: nd.split(x, 2, 0)),
    ("split_v2", lambda x: nd.split_v2(x, 2)),
):
    x = nd.ones(2)
    x.attach_grad("add")
    x.grad[:] = 7
    with autograd.record():
        first, second = split(x)
        y = first + second
    y.backward()
    print(f"{name}: x.grad", x.grad.asnumpy())
