// A diff keeps the last iteration's values, and the kernel adds to them.
// The shape of https://github.com/BVLC/caffe/commit/a2b1785ac6df619ae7b6e47e31b988853729baa3
template <typename Dtype>
__global__ void RouteToWinners(int count, const Dtype* top_diff, const int* winners, Dtype* diff) {
  CUDA_KERNEL_LOOP(i, count) { caffe_gpu_atomic_add(top_diff[i], diff + winners[i]); }
}

template <typename Dtype>
void WinnerLayer<Dtype>::Backward_gpu(const vector<Blob<Dtype>*>& top,
    const vector<bool>& propagate_down, const vector<Blob<Dtype>*>& bottom) {
  if (!propagate_down[0]) return;
  Dtype* diff = bottom[0]->mutable_gpu_diff();  // expect: GL102
  const int count = top[0]->count();
  RouteToWinners<Dtype><<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(
      count, top[0]->gpu_diff(), winners_.gpu_data(), diff);
}
