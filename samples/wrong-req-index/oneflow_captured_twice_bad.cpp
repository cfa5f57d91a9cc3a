// A flag must come from the input whose slot it guards.
// Flags and slots drift apart as in https://github.com/Oneflow-Inc/oneflow/commit/cee52032c406e5fd7623a9468b3938a2ee08c465
#include "oneflow/core/framework/op_expr_grad_function.h"

struct ResidualState : public AutoGradCaptureState {
  bool x_wanted = false;
  bool offset_wanted = false;
};

class ResidualGrad : public OpExprGradFunction<ResidualState> {
 public:
  Maybe<void> Capture(ResidualState* ctx, const TensorTuple& inputs, const TensorTuple& outputs,
                      const AttrMap& attrs) const override {
    CHECK_EQ_OR_RETURN(inputs.size(), 2);
    ctx->x_wanted = inputs.at(0)->requires_grad();
    ctx->offset_wanted = inputs.at(0)->requires_grad();  // expect: GL203
    return Maybe<void>::Ok();
  }

  Maybe<void> Apply(const ResidualState* ctx, const TensorTuple& out_grads,
                    TensorTuple* in_grads) const override {
    in_grads->resize(2);
    if (ctx->x_wanted) { in_grads->at(0) = out_grads.at(0); }
    if (ctx->offset_wanted) { in_grads->at(1) = out_grads.at(0); }
    return Maybe<void>::Ok();
  }
};
