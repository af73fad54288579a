#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/CompensatedSum.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Workspace.h"
#include "native/products/cuda/DeviceProducts.cuh"
#include "native/products/cuda/Kernels.h"
#include "native/products/cuda/Patch.cuh"

// One thread scatters a row of the outputs, in order, into sums of its own in shared memory. So it
// needs no atomics, whose order would vary from run to run. A block is one warp, and covers a range
// of k. The sums are float64, which keeps long ones within the bound.
namespace aten_ops::native::cuda {
namespace {

struct ScatterWork {
  DeviceProducts products;
  IndexDigit parts;
  IndexDigit ranges;
  IndexDigit rows;  // of one item
  int64_t part_depth;
  int range;
  double* partials;  // by part, k and row of the batch; null if there is one part

  __device__ int64_t all_rows() const { return products.count * products.shape.m; }

  __device__ double& partial(int64_t part, int64_t row, int64_t k) const {
    return partials[(part * products.shape.k + k) * all_rows() + row];
  }

  // Row `row` of the batch, as the first row of a matrix.
  template <typename T>
  __device__ Matrix<T> row_of(ProductOperand operand, int64_t row) const {
    const int64_t i = rows.take(row);
    const Matrix<T> matrix = products[row].matrix<T>(operand);
    return {matrix.at(i, 0), matrix.strides};
  }
};

// A sum in float64. That is enough for float32 terms, and float64 terms add a compensation.
template <typename T>
using Sum = std::conditional_t<sizeof(T) == 4, std::array<double, 1>, std::array<double, 2>>;

__device__ void add(Sum<float>& sum, double term) {
  sum[0] += term;
}

__device__ void add(Sum<double>& sum, double term) {
  CompensatedSum<double> compensated{sum[0], sum[1]};
  compensated.add(term);
  sum = {compensated.total, compensated.excess};
}

template <typename T>
__global__ void __launch_bounds__(kWarpSize)
    scatter_kernel(const __grid_constant__ ScatterWork work) {
  constexpr int kRun = 4;  // patches in flight
  const ProductShape& shape = work.products.shape;
  int64_t index = blockIdx.x;
  const int64_t first_k = work.ranges.take(index) * work.range;
  const int64_t part = work.parts.take(index);
  const int64_t row = index * kWarpSize + threadIdx.x;
  if (row >= work.all_rows()) {
    return;
  }
  const int range = at_most(shape.k - first_k, work.range);
  Sum<T>* own = dynamic_shared_memory<Sum<T>>() + threadIdx.x;
  for (int k = 0; k < range; ++k) {
    own[k * kWarpSize] = {};
  }

  const Matrix<int64_t> indices = work.row_of<int64_t>(kRecord, row);
  const Matrix<T> grads = work.row_of<T>(kGrad, row);
  const int64_t end = std::min((part + 1) * work.part_depth, shape.n);
  bool are_valid = true;
  for (int64_t j = part * work.part_depth; j < end; j += kRun * kPatch) {
    Patch<int64_t, kRun, kPatch> chosen;
    Patch<T, kRun, kPatch> terms;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const PatchPlace place = PatchPlace::in(1, end, 0, j + i * kPatch);
      chosen[i] = load_patch<1, kPatch>(indices, place, 0)[0];
      terms[i] = load_patch<1, kPatch>(grads, place, T(0))[0];
    }
    for_each_entry<kRun, kPatch>([&](int i, int entry) {
      are_valid =
          are_valid && static_cast<uint64_t>(chosen[i][entry]) < static_cast<uint64_t>(shape.k);
      const auto k = static_cast<uint64_t>(chosen[i][entry] - first_k);
      if (k < static_cast<uint64_t>(range)) {
        add(own[k * kWarpSize], terms[i][entry]);
      }
    });
  }
  CUDA_KERNEL_ASSERT_MSG(are_valid, "aten_ops::_max_matmul_backward: indices is out of range");

  if (work.partials != nullptr) {
    for (int k = 0; k < range; ++k) {
      work.partial(part, row, first_k + k) = own[k * kWarpSize][0];
    }
    return;
  }
  const Matrix<T> gradient = work.row_of<T>(kGradA, row);
  for (int k = 0; k < range; k += kPatch) {
    store_patch(gradient, PatchPlace::in(1, first_k + range, 0, first_k + k),
                make_patch<1, kPatch>([&](int /*i*/, int entry) {
                  return static_cast<T>(own[::min(k + entry, range - 1) * kWarpSize][0]);
                }));
  }
}

template <typename T>
__global__ void merge_parts_kernel(const __grid_constant__ ScatterWork work) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t row = index % work.all_rows();
  const int64_t k = index / work.all_rows();
  if (k >= work.products.shape.k) {
    return;
  }
  Sum<T> sum{};
#pragma unroll 16
  for (int64_t part = 0; part < work.parts.size(); ++part) {
    add(sum, work.partial(part, row, k));
  }
  *work.row_of<T>(kGradA, row).at(0, k) = static_cast<T>(sum[0]);
}

template <typename T>
void scatter(const MatrixProducts& products, const DeviceLimits& limits) {
  const auto [m, k, n] = products.shape;
  const int64_t rows = products.count() * m;
  const ScatterPlan plan = plan_scatter(rows, k, n, sizeof(Sum<T>), limits);
  log_plan("scatter", plan.split, products.count(), " of ", products.shape);
  const int parts = plan.split.parts;
  const Workspace<double> partials(parts > 1 ? parts * rows * k : 0);
  const ScatterWork work{DeviceProducts(products),
                         IndexDigit(parts),
                         IndexDigit(ceil_div(k, plan.range)),
                         IndexDigit(m),
                         plan.split.depth,
                         plan.range,
                         partials.get()};
  launch(scatter_kernel<T>, products.device,
         {ceil_div(rows, kWarpSize) * parts * work.ranges.size(), kWarpSize,
          static_cast<int>(plan.range * kWarpSize * sizeof(Sum<T>))},
         work);
  if (parts > 1) {
    launch(merge_parts_kernel<T>, products.device, {ceil_div(rows * k, kWarpSize), kWarpSize},
           work);
  }
}

}  // namespace

void max_matmul_backward(const MatrixProducts& products) {
  const c10::cuda::CUDAGuard guard(products.device);
  const ProductPlan plan = choose_product_plan(
      "max_matmul_backward", products, /*may_certify=*/false, device_limits(products.device));
  dispatch_opmath(products.dtypes[kGrad], [&]<typename T>() {
    products.for_each_gradient(
        [&](const MatrixProducts& oriented) { scatter<T>(oriented, plan.limits); });
  });
}

}  // namespace aten_ops::native::cuda
