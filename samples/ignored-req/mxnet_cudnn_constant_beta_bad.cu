// With a beta of zero, cuDNN overwrites the gradient under kAddTo too.
// The shape of https://github.com/apache/mxnet/commit/2d58ff5512e27e7a12ae9c9335d2554ee0b2bc1f
void SquashBackward(const OpStatePtr& state, const OpContext& ctx,
                    const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                    const std::vector<TBlob>& outputs) {
  const SquashState& op = state.get_state<SquashState>();
  const float alpha = 1.0f;
  const float beta = 0.0f;
  CUDNN_CALL(cudnnActivationBackward(  // expect: GL202
      op.handle, op.mode, &alpha, op.shape, inputs[1].dptr_, op.shape, inputs[0].dptr_,
      op.shape, inputs[2].dptr_, &beta, op.shape, outputs[0].dptr_));
}
