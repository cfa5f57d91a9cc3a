# The repaired twin of mxnet_custom_op_pass_bad.py, which describes the fault.
import mxnet as mx


class Threshold(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] > 0.5)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], 0)


@mx.operator.register("threshold")
class ThresholdProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["scores"]

    def create_operator(self, ctx, shapes, dtypes):
        return Threshold()
