// The repaired twin of mxnet_cudnn_constant_beta_bad.cu, which describes the fault.
void SquashBackward(const OpStatePtr& state, const OpContext& ctx,
                    const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                    const std::vector<TBlob>& outputs) {
  const SquashState& op = state.get_state<SquashState>();
  const float alpha = 1.0f;
  const float beta = req[0] == kAddTo ? 1.0f : 0.0f;
  CUDNN_CALL(cudnnActivationBackward(
      op.handle, op.mode, &alpha, op.shape, inputs[1].dptr_, op.shape, inputs[0].dptr_,
      op.shape, inputs[2].dptr_, &beta, op.shape, outputs[0].dptr_));
}
