"""rnn aborts in backward when one of its two weights is frozen and the bias is not.

pip install nnabla==1.39.0  # Python 3.10
"""

import nnabla as nn
import nnabla.functions as F
import numpy as np


def variable(*shape, need_grad=False):
    result = nn.Variable.from_numpy_array(np.full(shape, 0.5), need_grad=need_grad)
    result.grad.zero()
    return result


for frozen in (False, True):
    first = variable(1, 1, 2, need_grad=not frozen)
    second, bias = variable(1, 1, 1, 2, need_grad=True), variable(2, 1, 1, need_grad=True)
    y, _ = F.rnn(variable(1, 1, 1), variable(2, 1, 1, 1), first, second, bias, num_layers=2)
    y.forward()
    y.backward()
    print(f"frozen first layer {frozen}: bias.g", bias.g.ravel().round(2), flush=True)
