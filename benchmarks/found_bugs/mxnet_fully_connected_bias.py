"""With oneDNN, FullyConnected leaves the bias gradient unwritten when the weight is frozen.

pip install mxnet==1.9.1 'numpy<1.24'
"""

from mxnet import autograd, nd

for request in ("write", "null"):
    weight, bias = nd.ones((2, 3)), nd.ones(2)
    weight.attach_grad(request)
    bias.attach_grad()
    bias.grad[:] = 7
    with autograd.record():
        y = nd.FullyConnected(nd.ones((2, 3)), weight, bias, num_hidden=2)
    y.backward()
    print(f"weight {request}: bias.grad", bias.grad.asnumpy())
