// The engine refuses a gradient for a frozen parameter, so each slot needs its own flag.
// The shape of https://github.com/Oneflow-Inc/oneflow/commit/924e7f7a8a0f66ae31650360a1547d20206f3977
#include "oneflow/core/framework/op_expr_grad_function.h"

struct ShiftState : public AutoGradCaptureState {
  bool x_wanted = false;
  bool offset_wanted = false;
};

class ShiftGrad : public OpExprGradFunction<ShiftState> {
 public:
  Maybe<void> Capture(ShiftState* ctx, const TensorTuple& inputs, const TensorTuple& outputs,
                      const AttrMap& attrs) const override {
    CHECK_EQ_OR_RETURN(inputs.size(), 2);
    ctx->x_wanted = inputs.at(0)->requires_grad();
    ctx->offset_wanted = inputs.at(1)->requires_grad();
    return Maybe<void>::Ok();
  }

  Maybe<void> Apply(const ShiftState* ctx, const TensorTuple& out_grads,
                    TensorTuple* in_grads) const override {
    in_grads->resize(2);
    if (ctx->x_wanted) { in_grads->at(0) = out_grads.at(0); }
    in_grads->at(1) = out_grads.at(0);  // expect: GL203
    return Maybe<void>::Ok();
  }
};
