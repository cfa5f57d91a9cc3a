// The repaired twin of paddle_fluid_tested_once_bad.h, which describes the fault.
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
    if (dy) blas.VCOPY(dout->numel(), dout->data<T>(), dy->data<T>());
  }
};
