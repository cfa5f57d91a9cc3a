"""A factor that is broadcast over an empty batch keeps its old gradient instead of zero.

pip install mxnet==1.9.1 'numpy<1.24'
"""

from mxnet import autograd, np, npx

npx.set_np()
for rows in (1, 0):
    scale = np.ones((1, 2))
    scale.attach_grad()
    scale.grad[:] = 7
    with autograd.record():
        y = scale * np.zeros((rows, 2))
    y.backward()
    print(f"{rows} rows: scale.grad", scale.grad.asnumpy().ravel())
