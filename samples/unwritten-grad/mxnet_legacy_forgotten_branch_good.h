// The repaired twin of mxnet_legacy_forgotten_branch_bad.h, which describes the fault.
namespace recentre {
enum Inputs { kData, kShift };
}

template <typename xpu>
class RecentreOp : public Operator {
 public:
  void Backward(const OpContext& ctx, const std::vector<TBlob>& out_grad,
                const std::vector<TBlob>& in_data, const std::vector<TBlob>& out_data,
                const std::vector<OpReqType>& req, const std::vector<TBlob>& in_grad,
                const std::vector<TBlob>& aux) override {
    Stream<xpu>* s = ctx.get_stream<xpu>();
    Tensor<xpu, 2> grad = out_grad[0].get<xpu, 2, real_t>(s);
    Tensor<xpu, 2> data_grad = in_grad[recentre::kData].get<xpu, 2, real_t>(s);
    Tensor<xpu, 1> shift_grad = in_grad[recentre::kShift].get<xpu, 1, real_t>(s);
    if (param_.use_running_mean) {
      Assign(data_grad, req[recentre::kData], F<mshadow_op::identity>(grad));
      Assign(shift_grad, req[recentre::kShift], sum_rows(grad));
    } else {
      const index_t rows = grad.size(0);
      Assign(data_grad, req[recentre::kData], grad - repmat(sum_rows(grad), rows) / rows);
      Assign(shift_grad, req[recentre::kShift], sum_rows(grad));
    }
  }

 private:
  RecentreParam param_;
};
