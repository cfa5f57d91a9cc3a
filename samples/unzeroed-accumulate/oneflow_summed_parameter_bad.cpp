// One loop assigns the input's gradient and sums the parameter's, which nothing has cleared.
// The shape of https://github.com/Oneflow-Inc/oneflow/commit/1b7511ba31947c38a71664667e7e77722f38e1c4
template <typename T>
class ChannelGainGradKernel final : public user_op::OpKernel {
  void Compute(user_op::KernelComputeContext* ctx) const override {
    const user_op::Tensor* x = ctx->Tensor4ArgNameAndIndex("x", 0);
    const T* gain = ctx->Tensor4ArgNameAndIndex("gain", 0)->dptr<T>();
    const T* dy = ctx->Tensor4ArgNameAndIndex("dy", 0)->dptr<T>();
    user_op::Tensor* dx = ctx->Tensor4ArgNameAndIndex("dx", 0);
    user_op::Tensor* gain_diff = ctx->Tensor4ArgNameAndIndex("gain_diff", 0);
    const int64_t channels = gain_diff->shape_view().elem_cnt();
    T* sums = gain_diff->mut_dptr<T>();  // expect: GL102
    FOR_RANGE(int64_t, i, 0, x->shape_view().elem_cnt()) {
      dx->mut_dptr<T>()[i] = dy[i] * gain[i % channels];
      sums[i % channels] += dy[i] * x->dptr<T>()[i];
    }
  }
};
