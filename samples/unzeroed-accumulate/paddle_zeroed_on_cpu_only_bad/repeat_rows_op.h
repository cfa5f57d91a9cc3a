// Only the CPU specialisation zeroes the gradient, although the CUDA one adds to it too.
// The shape of https://github.com/dzhwinter/Paddle/commit/8630ba2eb135dc417fb31de554939fe8918132d0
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
    dx->mutable_data<T>(ctx.GetPlace());  // expect: GL102
    FoldRows<DeviceContext, T>()(dev_ctx, *dout, ctx.Attr<int>("times"), dx);
  }
};
