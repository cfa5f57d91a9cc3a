// The repaired twin of caffe_masked_elements_bad.cu, which describes the fault.
template <typename Dtype>
__global__ void PassKept(int count, const Dtype* top_diff, const unsigned* kept, Dtype* diff) {
  CUDA_KERNEL_LOOP(i, count) {
    diff[i] = kept[i] ? top_diff[i] : Dtype(0);
  }
}

template <typename Dtype>
void SieveLayer<Dtype>::Backward_gpu(const vector<Blob<Dtype>*>& top,
    const vector<bool>& propagate_down, const vector<Blob<Dtype>*>& bottom) {
  if (!propagate_down[0]) return;
  Dtype* diff = bottom[0]->mutable_gpu_diff();
  const int count = bottom[0]->count();
  PassKept<Dtype><<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(
      count, top[0]->gpu_diff(), kept_.gpu_data(), diff);
}
