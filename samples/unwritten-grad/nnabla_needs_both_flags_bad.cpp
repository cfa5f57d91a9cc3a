// The work is done only if both gradients are wanted, so one that is wanted alone gets nothing.
// The shape of https://github.com/sony/nnabla-ext-cuda/commit/63c3a890dddf840bad92f10ad295d4c2d4e36ced
template <typename T>
void Gate<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                            const vector<bool>& propagate_down, const vector<bool>& accum) {
  if (!(propagate_down[0] && propagate_down[1])) return;  // expect: GL101
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  const T* x = inputs[0]->get_data_pointer<T>(this->ctx_);
  const T* gate = inputs[1]->get_data_pointer<T>(this->ctx_);
  if (propagate_down[0]) {
    T* dx = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[0]->size(); ++i) dx[i] += dy[i] * gate[i];
  }
  if (propagate_down[1]) {
    T* dgate = inputs[1]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[1]->size(); ++i) dgate[i] += dy[i] * x[i];
  }
}
