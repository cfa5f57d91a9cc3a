// Both branches add to the gradient, and only the first has zeroed it.
// The shape of https://github.com/apache/mxnet/commit/57b58b0865d730e49f3b4c3387abf00d9ff38e27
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
  if (param.axis == 0) {
    Fill(s, outputs[0], req[0], 0);
    Kernel<add_to_picked, cpu>::Launch(s, inputs[0].Size(), dx, grad, at, outputs[0].size(1));
  } else {
    Kernel<add_to_picked, cpu>::Launch(s, inputs[0].Size(), dx, grad, at, 1);  // expect: GL102
  }
}
