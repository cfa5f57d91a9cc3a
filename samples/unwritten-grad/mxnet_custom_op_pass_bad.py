# An operator that has no gradient must still write zeros.
# The shape of https://github.com/apache/mxnet/commit/611eedf4429734cadaade1c638165c40d7ce5a86
import mxnet as mx


class Threshold(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] > 0.5)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):  # expect: GL101
        pass


@mx.operator.register("threshold")
class ThresholdProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["scores"]

    def create_operator(self, ctx, shapes, dtypes):
        return Threshold()
