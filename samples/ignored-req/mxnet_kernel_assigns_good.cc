// The repaired twin of mxnet_kernel_assigns_bad.cc, which describes the fault.
template <int req>
struct ramp_gradient {
  template <typename DType>
  MSHADOW_XINLINE static void Map(int i, DType* dx, const DType* dy, const DType* x) {
    KERNEL_ASSIGN(dx[i], req, x[i] > 0 ? dy[i] : DType(0));
  }
};

template <typename xpu>
void RampBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                  const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                  const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  MSHADOW_REAL_TYPE_SWITCH(outputs[0].type_flag_, DType, {
    MXNET_ASSIGN_REQ_SWITCH(req[0], Req, {
      Kernel<ramp_gradient<Req>, xpu>::Launch(
          s, outputs[0].Size(), outputs[0].dptr<DType>(), inputs[0].dptr<DType>(),
          inputs[1].dptr<DType>());
    });
  });
}
