#include "dispatch/Types.h"
#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/DeviceProducts.cuh"
#include "native/products/cuda/Factors.cuh"

// A block takes a strip of kBlock lines. It reads them once for their ranges, and again, from the
// cache, to write their factors. If several blocks share a strip, those are two launches.
namespace aten_ops::native::cuda {
namespace {

template <typename T>
using StripRanges = std::array<Range<T>, kBlock>;

enum class Phase : uint8_t { Both, Ranges, Factors };

template <typename T>
struct FactorWork {
  DeviceProducts products;
  std::array<Factors<T>, 2> sides;
  IndexDigit parts;
  IndexDigit strips;  // those of a, then those of b
  int64_t part_depth;
  StripRanges<T>* partials;
  Phase phase;
  FactorLayout layout;
  RedoFlags to_clear;
};

// Merges the ranges that each thread has of the lines of its patch. The whole block calls this.
template <typename T>
__device__ void merge_ranges(std::array<Range<T>, kPatch> own, int patch_row, bool is_lengthwise,
                             StripRanges<T>& merged) {
  __shared__ StripRanges<T> of_warps[kMaxThreads / kWarpSize];
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  StripRanges<T>& of_warp = of_warps[threadIdx.x / kWarpSize];
  of_warp[lane] = Range<T>::none();
  __syncwarp();
  // The bits of a lane's index along which its lines stay the same.
  const int low = is_lengthwise ? 1 : kBlockPatches;
  const int high = is_lengthwise ? kBlockPatches : kWarpSize;
#pragma unroll 1
  for (int distance = low; distance < high; distance *= 2) {
#pragma unroll
    for (Range<T>& range : own) {
      range.merge_lanes(distance);
    }
  }
  if ((lane & (high - low)) == 0) {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      of_warp[patch_row * kPatch + i] = own[i];
    }
  }
  __syncthreads();
  if (threadIdx.x < kBlock) {
    Range<T> range = Range<T>::none();
#pragma unroll 4
    for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) {
      range.merge(of_warps[warp][threadIdx.x]);
    }
    merged[threadIdx.x] = range;
  }
  __syncthreads();
}

// A patch of block `block` of a strip that has `blocks` of them. See FactorLayout.
__device__ inline void store_as_lines(void* strip, int64_t blocks, int64_t block, int2 patch,
                                      bool is_a, const Patch<float>& factors) {
  using Parts = Encoded<float>;
  const Parts parts = Parts::from(factors);
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
    const int in_group = patch.x % 4 * 2 + (is_a ? i / 2 + i % 2 * 8 : i % 2 + i / 2 * 8);
    uint2* line = static_cast<uint2*>(strip) +
                  ((patch.x / 4 * 16 + in_group) * blocks + block) * 2 * kBlockPatches;
#pragma unroll
    for (int part = Parts::kHigh; part <= Parts::kLow; ++part) {
      line[part * kBlockPatches + patch.y] = {parts.words[Parts::place(part, i, 0)],
                                              parts.words[Parts::place(part, i, 1)]};
    }
  }
}

template <typename scalar_t, typename T = Opmath<scalar_t>>
__global__ void __launch_bounds__(max_factor_threads(sizeof(T)))
    factors_kernel(const __grid_constant__ FactorWork<T> work) {
  int64_t index = blockIdx.x;
  const int64_t part = work.parts.take(index);
  StripRanges<T>* partials = work.partials + index * work.parts.size();
  int64_t strip = work.strips.take(index);
  const int64_t item = index;
  const bool is_a = strip < work.sides[0].blocks.rows;
  strip -= is_a ? 0 : work.sides[0].blocks.rows;
  const Factors<T>& factors = work.sides[is_a ? 0 : 1];
  const Product product = work.products[item];
  const Matrix<scalar_t> scores =
      is_a ? product.matrix<scalar_t>(kA) : product.matrix<scalar_t>(kB).transposed();

  const int2 patch = patch_along(scores.strides);
  const int step = static_cast<int>(blockDim.x) / kPatchesPerBlock;
  const int offset = static_cast<int>(threadIdx.x) / kPatchesPerBlock;
  const int64_t begin = part * work.part_depth;
  const int64_t end = std::min(begin + work.part_depth, factors.blocks.columns);
  const auto load = [&](int64_t block) {
    return load_patch(
        scores,
        PatchPlace::in(is_a ? product.shape.m : product.shape.n, product.shape.k,
                       strip * kBlock + patch.x * kPatch, block * kBlock + patch.y * kPatch),
        -kInfinity<T>);
  };
  overlap_with_neighbours();
  work.to_clear.clear(work.products.count);

  std::array<Range<T>, kPatch> own;
  own.fill(Range<T>::none());
  if (work.phase == Phase::Factors) {
    for (int64_t other = offset * kBlockPatches + patch.y; other < work.parts.size();
         other += step * kBlockPatches) {
#pragma unroll
      for (int i = 0; i < kPatch; ++i) {
        own[i].merge(partials[other][patch.x * kPatch + i]);
      }
    }
  } else {
    for (int64_t block = begin + offset; block < end; block += step) {
      const Patch<T> values = load(block);
      for_each_entry([&](int i, int k) { own[i].merge(Range<T>::of(values[i][k])); });
    }
  }
  __shared__ StripRanges<T> ranges;
  merge_ranges(own, patch.x, scores.strides.column <= scores.strides.row, ranges);

  if (work.phase == Phase::Ranges) {
    if (threadIdx.x < kBlock) {
      partials[part][threadIdx.x] = ranges[threadIdx.x];
    }
    return;
  }
  if (part == 0 && threadIdx.x < kBlock) {
    const int64_t line = factors.line(item, strip * kBlock + threadIdx.x);
    factors.shifts[line] = ranges[threadIdx.x].greatest;
    factors.floors[line] = ranges[threadIdx.x].floor();
  }
  const auto shifts =
      PatchRow<T>::generate([&](int i) { return ranges[patch.x * kPatch + i].greatest; });
  // This reads backwards, as the end of the strip is the likeliest to be in the cache.
  for (int64_t block = end - 1 - offset; block >= begin; block -= step) {
    const Patch<T> values = load(block);
    const Patch<T> own_factors =
        make_patch([&](int i, int k) { return exact_factor(values[i][k], shifts[i]); });
    if constexpr (std::is_same_v<scalar_t, float>) {
      if (work.layout == FactorLayout::Lines) {
        store_as_lines(&factors.blocks.at(item, strip, 0), factors.blocks.columns, block, patch,
                       is_a, own_factors);
        continue;
      }
    }
    factors.blocks.at(item, strip, block).store(patch.x, patch.y, own_factors);
  }
}

int64_t count_strips(const MatrixProducts& products) {
  return ceil_div(products.shape.m, kBlock) + ceil_div(products.shape.n, kBlock);
}

}  // namespace

template <typename T>
FactorPair<T>::FactorPair(const MatrixProducts& products, const DeviceLimits& limits,
                          FactorLayout layout, const RedoFlags& to_clear)
    : blocks_(products.count() * count_strips(products) * ceil_div(products.shape.k, kBlock)),
      lines_(2 * products.count() * count_strips(products) * kBlock) {
  const int64_t count = products.count();
  const int64_t strips = count * count_strips(products);
  const int64_t depth = ceil_div(products.shape.k, kBlock);
  const auto side = [&](int64_t first_strip, int64_t lines) {
    T* shifts = lines_.get() + first_strip * kBlock;
    return Factors<T>{{blocks_.get() + first_strip * depth, ceil_div(lines, kBlock), depth},
                      shifts,
                      shifts + strips * kBlock};
  };
  sides_ = {side(0, products.shape.m),
            side(count * ceil_div(products.shape.m, kBlock), products.shape.n)};

  const FactorPlan plan = plan_factors(count, products.shape, sizeof(T), limits);
  const int parts = plan.split.parts;
  const Workspace<StripRanges<T>> partials(parts > 1 ? strips * parts : 0);
  const auto run = [&](Phase phase) {
    dispatch_floating(products.dtypes[kA], [&]<typename scalar_t>() {
      if constexpr (std::is_same_v<Opmath<scalar_t>, T>) {
        launch(factors_kernel<scalar_t>, products.device,
               {.blocks = strips * parts, .threads = plan.threads, .overlaps_previous = true},
               FactorWork<T>{DeviceProducts(products), sides_, IndexDigit(parts),
                             IndexDigit(count_strips(products)), plan.split.depth, partials.get(),
                             phase, layout, to_clear});
      }
    });
  };
  if (parts > 1) {
    run(Phase::Ranges);
  }
  run(parts > 1 ? Phase::Factors : Phase::Both);
}

template class FactorPair<float>;
template class FactorPair<double>;

}  // namespace aten_ops::native::cuda
