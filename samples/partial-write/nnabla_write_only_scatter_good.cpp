// The repaired twin of nnabla_write_only_scatter_bad.cpp, which describes the fault.
template <typename T>
void KeepTop<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                               const vector<bool>& propagate_down, const vector<bool>& accum) {
  if (!propagate_down[0]) return;
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  const int* kept = kept_.get_data_pointer<int>(this->ctx_);
  T* dx = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, false);
  for (int i = 0; i < outputs[0]->size(); ++i) {
    dx[kept[i]] = (accum[0] ? dx[kept[i]] : T(0)) + dy[i];
  }
}
