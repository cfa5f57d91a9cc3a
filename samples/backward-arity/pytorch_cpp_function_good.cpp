// In C++ too, an argument that is not a tensor takes a slot in backward's result.
// The shape of https://github.com/Dao-AILab/flash-attention/commit/0165c96fff7a7cd2e152aa9659f75c972a702f5d
#include <torch/torch.h>

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Stretch : public torch::autograd::Function<Stretch> {
  static at::Tensor forward(AutogradContext* ctx, const at::Tensor& x, double factor) {
    ctx->saved_data["factor"] = factor;
    return x * factor;
  }

  static variable_list backward(AutogradContext* ctx, variable_list grads) {
    return {grads[0] * ctx->saved_data["factor"].toDouble(), at::Tensor()};
  }
};
