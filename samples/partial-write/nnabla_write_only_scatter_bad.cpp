// A write-only cast cancels the runtime's zeroing, and the stores then leave gaps.
// The shape of https://github.com/sony/nnabla/commit/322a3c34c751fbc150f0351793f9251f1ed7f488
template <typename T>
void KeepTop<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                               const vector<bool>& propagate_down, const vector<bool>& accum) {
  if (!propagate_down[0]) return;
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  const int* kept = kept_.get_data_pointer<int>(this->ctx_);
  T* dx = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, !accum[0]);  // expect: GL103
  for (int i = 0; i < outputs[0]->size(); ++i) {
    dx[kept[i]] = (accum[0] ? dx[kept[i]] : T(0)) + dy[i];
  }
}
