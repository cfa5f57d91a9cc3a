// Each output of a double gradient can be the only one that is needed.
// The shape of https://github.com/tc20042008/Paddle/commit/2a04952e8121af05c38eed242be3510f7725c3eb
namespace phi {

template <typename T, typename Context>
void HalfSquareDoubleGradKernel(const Context& dev_ctx, const DenseTensor& x,
                                const DenseTensor& dout, const DenseTensor& ddx,
                                DenseTensor* dx, DenseTensor* ddout) {
  if (dx) MultiplyKernel<T>(dev_ctx, ddx, dout, dx);
  PADDLE_ENFORCE_NOT_NULL(ddout, errors::NotFound("ddout is missing"));  // expect: GL201
  MultiplyKernel<T>(dev_ctx, ddx, x, ddout);
}

}  // namespace phi
