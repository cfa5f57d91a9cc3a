// The repaired twin of paddle_shifted_index_bad.cc, which describes the fault.
namespace phi {

template <typename T, typename Context>
void DelayGradKernel(const Context& dev_ctx, const DenseTensor& out_grad, DenseTensor* x_grad) {
  const T* dy = out_grad.data<T>();
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  funcs::SetConstant<Context, T>()(dev_ctx, x_grad, 0);
  for (int step = 0; step < out_grad.numel(); ++step) {
    const int source = step - 1;
    if (source >= 0) dx[source] = dy[step];
  }
}

}  // namespace phi
