// The allocation tests for null, and the copy after it does not.
// The shape of https://github.com/dzhwinter/Paddle/commit/fde47aae610c4319abdfeb245fb402ae6a668028
template <typename DeviceContext, typename T>
class JoinGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* dout = ctx.Input<Tensor>(framework::GradVarName("Out"));
    auto* dx = ctx.Output<Tensor>(framework::GradVarName("X"));
    auto* dy = ctx.Output<Tensor>(framework::GradVarName("Y"));
    auto blas = math::GetBlas<DeviceContext, T>(ctx);
    if (dx) dx->mutable_data<T>(ctx.GetPlace());
    if (dy) dy->mutable_data<T>(ctx.GetPlace());
    if (dx) blas.VCOPY(dout->numel(), dout->data<T>(), dx->data<T>());
    blas.VCOPY(dout->numel(), dout->data<T>(), dy->data<T>());  // expect: GL104
  }
};
