// The second input only lends its shape, but the engine still reads a slot for it.
// The shape of https://github.com/Oneflow-Inc/oneflow/commit/c2f98c0df7643c97ab9b5e735817d3910485fa93
#include "oneflow/core/framework/op_expr_grad_function.h"

struct MouldState : public AutoGradCaptureState {
  bool x_wanted = false;
};

class MouldGrad : public OpExprGradFunction<MouldState> {
 public:
  Maybe<void> Capture(MouldState* ctx, const TensorTuple& inputs, const TensorTuple& outputs,
                      const AttrMap& attrs) const override {
    CHECK_EQ_OR_RETURN(inputs.size(), 2);
    ctx->x_wanted = inputs.at(0)->requires_grad();
    return Maybe<void>::Ok();
  }

  Maybe<void> Apply(const MouldState* ctx, const TensorTuple& out_grads,
                    TensorTuple* in_grads) const override {
    in_grads->resize(1);  // expect: GL501
    if (ctx->x_wanted) { in_grads->at(0) = out_grads.at(0); }
    return Maybe<void>::Ok();
  }
};
