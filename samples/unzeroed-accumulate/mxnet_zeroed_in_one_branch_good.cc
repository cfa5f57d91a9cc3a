// The repaired twin of mxnet_zeroed_in_one_branch_bad.cc, which describes the fault.
struct add_to_picked {
  MSHADOW_XINLINE static void Map(int i, float* to, const float* from, const int* at, int stride) {
    to[at[i] * stride] += from[i];
  }
};

void SelectBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                    const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                    const std::vector<TBlob>& outputs) {
  Stream<cpu>* s = ctx.get_stream<cpu>();
  const SelectParam& param = nnvm::get<SelectParam>(attrs.parsed);
  const float* grad = inputs[0].dptr<float>();
  const int* at = inputs[1].dptr<int>();
  float* dx = outputs[0].dptr<float>();
  Fill(s, outputs[0], req[0], 0);
  if (param.axis == 0) {
    Kernel<add_to_picked, cpu>::Launch(s, inputs[0].Size(), dx, grad, at, outputs[0].size(1));
  } else {
    Kernel<add_to_picked, cpu>::Launch(s, inputs[0].Size(), dx, grad, at, 1);
  }
}
