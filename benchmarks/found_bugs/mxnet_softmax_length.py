"""softmax's data gradient is zero when the gradient of its lengths is requested too.

pip install mxnet==1.9.1 'numpy<1.24'
"""

import mxnet as mx

lengths = mx.sym.cast(mx.sym.var("n"), "int32")
net = mx.sym.softmax(mx.sym.var("x") * 1, lengths, use_length=True) * 2
for request in ("null", "write"):
    executor = net.simple_bind(mx.cpu(), {"x": "write", "n": request}, x=(1, 3), n=(1,))
    executor.forward(is_train=True, x=mx.nd.array([[1, 2, 3]]), n=mx.nd.array([2]))
    executor.backward(mx.nd.array([[1, 2, 3]]))
    print(f"lengths {request}: x.grad", executor.grad_dict["x"].asnumpy().round(2))
