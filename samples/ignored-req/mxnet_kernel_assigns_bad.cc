// The kernel assigns whatever the request, so kAddTo loses the sum.
// The shape of https://github.com/apache/mxnet/commit/95bd0fce3449d9285d419594652d9d67e6bb2c22
struct ramp_gradient {
  template <typename DType>
  MSHADOW_XINLINE static void Map(int i, DType* dx, const DType* dy, const DType* x) {
    dx[i] = x[i] > 0 ? dy[i] : DType(0);
  }
};

template <typename xpu>
void RampBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                  const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                  const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  MSHADOW_REAL_TYPE_SWITCH(outputs[0].type_flag_, DType, {
    MXNET_ASSIGN_REQ_SWITCH(req[0], Req, {
      Kernel<ramp_gradient, xpu>::Launch(  // expect: GL202
          s, outputs[0].Size(), outputs[0].dptr<DType>(), inputs[0].dptr<DType>(),
          inputs[1].dptr<DType>());
    });
  });
}
