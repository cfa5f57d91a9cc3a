#include <torch/extension.h>

template <typename T>
__global__ void fill_bins_kernel(const T* values, const int64_t* bins, T* table, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(table + bins[i], values[i]);
}

void fill_bins(at::Tensor values, at::Tensor bins, at::Tensor table) {
  const int count = values.numel();
  AT_DISPATCH_FLOATING_TYPES(values.scalar_type(), "fill_bins", [&] {
    fill_bins_kernel<scalar_t><<<count / 256 + 1, 256>>>(
        values.data_ptr<scalar_t>(), bins.data_ptr<int64_t>(), table.data_ptr<scalar_t>(), count);
  });
}

PYBIND11_MODULE(bins_cuda, m) { m.def("fill_bins", &fill_bins); }
