#include "dispatch/Types.h"
#include "native/cuda/device/Team.cuh"
#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/Factors.cuh"
#include "native/products/cuda/Gemm.cuh"
#include "native/products/cuda/TensorProduct.cuh"

// With A and B the factors of a and of b transposed, and W the certified weights, the gradients are
// A * (W @ B) and, transposed, B * (W^T @ A).
namespace aten_ops::native::cuda {
namespace {

constexpr int kWeightThreads = 256;
constexpr int kBlocksPerTurn = kWeightThreads / kPatchesPerBlock;

template <typename T>
struct WeightWork {
  DeviceProducts products;
  Blocks<T> weights;
  IndexDigit columns;
  IndexDigit rows;
  int* exponents;  // of each item's largest incoming gradient
  RedoFlags direct_rows;
  RedoFlags direct_columns;
};

// A thread's patch of block `block` of the outputs. Each warp stays within one block.
struct WeightThread {
  int64_t item;
  int64_t row;  // of the block
  int64_t column;
  int2 patch;
  PatchPlace place;

  template <typename T>
  __device__ WeightThread(const WeightWork<T>& work, int64_t block)
      : item(block), patch(patch_along(work.products[0].strides[kRecord])) {
    column = work.columns.take(item);
    row = work.rows.take(item);
    place = PatchPlace::in(work.products.shape.m, work.products.shape.n,
                           row * kBlock + patch.x * kPatch, column * kBlock + patch.y * kPatch);
  }
};

// `parts` thread blocks share each item. They are few, as their atomics all meet in one place.
template <typename T>
__global__ void __launch_bounds__(kWeightThreads)
    exponent_kernel(const __grid_constant__ WeightWork<T> work, const IndexDigit parts) {
  int64_t item = blockIdx.x;
  const int64_t part = parts.take(item);
  const Matrix<T> grads = work.products[item].template matrix<T>(kGrad);
  const int64_t blocks = work.rows.size() * work.columns.size();
  overlap_with_neighbours();
  T largest = 0;
  for (int64_t block = part * kBlocksPerTurn + threadIdx.x / kPatchesPerBlock; block < blocks;
       block += parts.size() * kBlocksPerTurn) {
    largest =
        Max{}(largest, largest_magnitude(load_patch(grads, WeightThread(work, block).place, T(0))));
  }
  largest = RowTeam(kWeightThreads, 1).reduce(largest, Max{});
  if (threadIdx.x == 0) {
    atomicMax(work.exponents + item, GradientScale<T>::exponent_of(largest));
  }
}

template <typename T>
__global__ void __launch_bounds__(kWeightThreads)
    weights_kernel(const __grid_constant__ WeightWork<T> work) {
  const WeightThread thread(work,
                            int64_t{blockIdx.x} * kBlocksPerTurn + threadIdx.x / kPatchesPerBlock);
  overlap_with_neighbours();
  if (thread.item >= work.products.count) {
    return;
  }
  const Product product = work.products[thread.item];
  const Patch<T> grads = load_patch(product.matrix<T>(kGrad), thread.place, T(0));
  const Patch<T> records = load_patch(product.matrix<T>(kRecord), thread.place, T(0));
  const auto scale = GradientScale<T>::for_exponent(work.exponents[thread.item]);
  work.weights.at(thread.item, thread.row, thread.column)
      .store(thread.patch.x, thread.patch.y, make_patch([&](int i, int j) {
               return certified_weight(grads[i][j], records[i][j], scale);
             }));
  if (__any_sync(0xffffffffU, any_is_direct(records)) && threadIdx.x % kWarpSize == 0) {
    work.direct_rows.at(thread.item, thread.row * kBlock, 0) = 1;
    work.direct_columns.at(thread.item, thread.column * kBlock, 0) = 1;
  }
}

// Writes the gradient of `products`' a, which has the factors `own`.
template <typename T, bool IsOfB>
struct GradientWriter {
  static constexpr bool kLeftIsTransposed = IsOfB;
  static constexpr bool kRightIsTransposed = true;
  static constexpr bool kIsFine = false;  // a gradient's bound is three times as wide

  DeviceProducts products;
  Blocks<T> own;
  const int* exponents;

  __device__ void operator()(int64_t item, int64_t row, int64_t column,
                             const LanePatches<T>& sums) const {
    const Product product = products[item];
    const T unscale = GradientScale<T>::for_exponent(exponents[item]).after;
    const auto load = [&](int half) {
      return own.at(item, row, column).load(lane_row(), lane_column(half)).decoded();
    };
    const LanePatches<T> factors{load(0), load(1)};
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      store_patch(product.matrix<T>(kGradA),
                  lane_place(product.shape.m, product.shape.k, row, column, half),
                  make_patch([&](int i, int j) {
                    return factors[half][i][j] * sums[half][i][j] * unscale;
                  }));
    }
  }
};

template <typename T>
void run(const MatrixProducts& products, const DeviceLimits& limits, FinishDirectly finish) {
  const int64_t count = products.count();
  const int64_t rows = ceil_div(products.shape.m, kBlock);
  const int64_t columns = ceil_div(products.shape.n, kBlock);
  // The exponents, and then the flags of the rows and columns.
  const int64_t words = count + ceil_div(count * (rows + columns), sizeof(int));
  const Workspace<int> zeroed(words);
  C10_CUDA_CHECK(
      cudaMemsetAsync(zeroed.get(), 0, words * sizeof(int), c10::cuda::getCurrentCUDAStream()));
  auto* flags = reinterpret_cast<uint8_t*>(zeroed.get() + count);

  const Workspace<Block<T>> weights(count * rows * columns);
  const WeightWork<T> work{DeviceProducts(products),
                           {weights.get(), rows, columns},
                           IndexDigit(columns),
                           IndexDigit(rows),
                           zeroed.get(),
                           {flags, rows + columns, {1, 0}},
                           {flags + rows, rows + columns, {1, 0}}};
  const int64_t parts =
      std::min(ceil_div(limits.multiprocessors * (kMaxThreads / kWeightThreads), count),
               ceil_div(rows * columns, kBlocksPerTurn));
  launch(exponent_kernel<T>, products.device, {count * parts, kWeightThreads}, work,
         IndexDigit(parts));
  launch(weights_kernel<T>, products.device,
         {.blocks = ceil_div(count * rows * columns, kBlocksPerTurn),
          .threads = kWeightThreads,
          .overlaps_previous = true},
         work);

  const FactorPair<T> factors(products, limits);
  const auto gradient = [&]<bool IsOfB>(const MatrixProducts& oriented) {
    launch_gemm(oriented, oriented.shape.of_gradient(), work.weights,
                factors[IsOfB ? kA : kB].blocks,
                GradientWriter<T, IsOfB>{DeviceProducts(oriented), factors[IsOfB ? kB : kA].blocks,
                                         work.exponents},
                limits);
    finish(oriented, IsOfB ? work.direct_columns : work.direct_rows);
  };
  if (products.has(kGradA)) {
    gradient.template operator()<false>(products);
  }
  if (products.has(kGradB)) {
    gradient.template operator()<true>(products.transposed());
  }
}

}  // namespace

void tensor_backward(const MatrixProducts& products, const DeviceLimits& limits,
                     FinishDirectly finish) {
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() { run<T>(products, limits, finish); });
}

}  // namespace aten_ops::native::cuda
