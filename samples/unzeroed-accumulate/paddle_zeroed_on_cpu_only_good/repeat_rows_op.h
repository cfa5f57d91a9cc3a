// The repaired twin of paddle_zeroed_on_cpu_only_bad, which describes the fault.
template <typename DeviceContext, typename T>
struct FoldRows {
  void operator()(const DeviceContext& dev_ctx, const Tensor& dout, int times, Tensor* dx);
};

template <typename DeviceContext, typename T>
class RepeatRowsGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* dout = ctx.Input<Tensor>(framework::GradVarName("Out"));
    auto* dx = ctx.Output<Tensor>(framework::GradVarName("X"));
    auto& dev_ctx = ctx.template device_context<DeviceContext>();
    dx->mutable_data<T>(ctx.GetPlace());
    math::SetConstant<DeviceContext, T>()(dev_ctx, dx, 0);
    FoldRows<DeviceContext, T>()(dev_ctx, *dout, ctx.Attr<int>("times"), dx);
  }
};
