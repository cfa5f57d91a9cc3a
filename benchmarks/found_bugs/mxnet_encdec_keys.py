"""interleaved_matmul_encdec_qk leaves the keys' gradient unwritten when the queries are frozen.

pip install mxnet==1.9.1 'numpy<1.24'
"""

from mxnet import autograd, nd

for request in ("write", "null"):
    queries, keys_values = nd.ones((1, 1, 1)), nd.ones((1, 1, 2))
    queries.attach_grad(request)
    keys_values.attach_grad()
    keys_values.grad[:] = 7
    with autograd.record():
        y = nd.contrib.interleaved_matmul_encdec_qk(queries, keys_values, heads=1)
    y.backward()
    print(f"queries {request}: keys_values.grad", keys_values.grad.asnumpy().ravel())
