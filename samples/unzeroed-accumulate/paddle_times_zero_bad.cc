// Multiplying garbage by zero does not clear it: NaN times zero is NaN.
// The shape of https://github.com/tc20042008/Paddle/commit/9bc1e0a15657123959e9355ad063a3577aaefdee
namespace phi {

template <typename T, typename Context>
void CountNonzeroGradKernel(const Context& dev_ctx, const DenseTensor& out_grad,
                            DenseTensor* x_grad) {
  dev_ctx.template Alloc<T>(x_grad);  // expect: GL102
  auto dx = EigenVector<T>::Flatten(*x_grad);
  dx.device(*dev_ctx.eigen_device()) = dx * static_cast<T>(0);
}

}  // namespace phi
