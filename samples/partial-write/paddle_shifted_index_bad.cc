// The last step of the input reaches no output, so nothing stores its gradient.
// The shape of https://github.com/tc20042008/Paddle/commit/71101c9cf72a0c158f159d4b9c1ccd7002fa761c
namespace phi {

template <typename T, typename Context>
void DelayGradKernel(const Context& dev_ctx, const DenseTensor& out_grad, DenseTensor* x_grad) {
  const T* dy = out_grad.data<T>();
  T* dx = dev_ctx.template Alloc<T>(x_grad);  // expect: GL103
  for (int step = 0; step < out_grad.numel(); ++step) {
    const int source = step - 1;
    if (source >= 0) dx[source] = dy[step];
  }
}

}  // namespace phi
