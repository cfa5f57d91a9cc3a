"""np.moveaxis aborts in backward under grad_req='add'.

pip install mxnet==1.9.1 'numpy<1.24'
"""

from mxnet import autograd, np, npx

npx.set_np()
for request in ("write", "add"):
    x = np.ones((1, 2))
    x.attach_grad(request)
    with autograd.record():
        y = np.moveaxis(x, 0, 1)
    y.backward()
    print(f"{request}: x.grad", x.grad.asnumpy().ravel(), flush=True)
