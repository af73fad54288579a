#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Team.cuh"
#include "native/products/cuda/Certifier.cuh"
#include "native/products/cuda/Mma.cuh"

// The certified product where one side is far longer than the others. Such a product has too few
// terms to pay for writing its factors, so a warp computes them as it needs them.
namespace aten_ops::native::cuda {
namespace {

constexpr int kLopsidedWarps = 4;
constexpr int kLopsidedThreads = kLopsidedWarps * kWarpSize;
constexpr int kShortBlocks = kMaxShortSide / kBlock;

using LaneRanges = std::array<Range<float>, kPatch>;

// A block of `lines` x `depth` scores, as Fragment has it.
__device__ LanePatches<float> load_lane_scores(const Matrix<float>& scores, int64_t lines,
                                               int64_t depth, int64_t row, int64_t column) {
  const auto load = [&](int half) {
    return load_patch<kPatch, kPatch, true>(scores, lane_place(lines, depth, row, column, half),
                                            -kInfinity<float>);
  };
  return {load(0), load(1)};
}

__device__ void add_to_ranges(LaneRanges& ranges, const LanePatches<float>& scores) {
#pragma unroll
  for (const Patch<float>& patch : scores) {
    for_each_entry([&](int i, int k) { ranges[i].merge(Range<float>::of(patch[i][k])); });
  }
}

// Four adjacent lanes share their lines.
__device__ void share_ranges(LaneRanges& ranges) {
#pragma unroll
  for (Range<float>& range : ranges) {
    range.merge_lanes(1);
    range.merge_lanes(2);
  }
}

template <typename Shifts>
__device__ Patch<float> factors_of(const Patch<float>& scores, const Shifts& shifts) {
  return make_patch([&](int i, int k) { return exact_factor(scores[i][k], shifts[i]); });
}

// A warp takes kBlock rows of a, and all of b's factors from the cache.
__global__ void __launch_bounds__(kLopsidedThreads, 3)
    tall_kernel(const __grid_constant__ Certifier<float> certifier, const Factors<float> b,
                const IndexDigit strips) {
  int64_t item = int64_t{blockIdx.x} * kLopsidedWarps + threadIdx.x / kWarpSize;
  const int64_t strip = strips.take(item);
  overlap_with_neighbours();
  if (item >= certifier.products.count) {
    return;
  }
  const Product product = certifier.products[item];
  const auto [m, k, n] = product.shape;
  std::array<LanePatches<float>, kShortBlocks> scores;
#pragma unroll
  for (int depth = 0; depth < kShortBlocks; ++depth) {
    scores[depth] = load_lane_scores(product.matrix<float>(kA), m, k, strip, depth);
  }
  LaneRanges ranges;
  ranges.fill(Range<float>::none());
#pragma unroll
  for (const LanePatches<float>& block : scores) {
    add_to_ranges(ranges, block);
  }
  share_ranges(ranges);
  const auto shifts = PatchRow<float>::generate([&](int i) { return ranges[i].greatest; });
  std::array<Fragment<float, false>, kShortBlocks> left;
#pragma unroll
  for (int part = 0; part < kShortBlocks * kHalves; ++part) {
    left[part / kHalves].halves[part % kHalves] =
        Encoded<float>::from(factors_of(scores[part / kHalves][part % kHalves], shifts));
  }

#pragma unroll 1
  for (int column = 0; column < b.blocks.rows; ++column) {
    LanePatches<float> sums{};
#pragma unroll
    for (int depth = 0; depth < kShortBlocks; ++depth) {
      if (depth < b.blocks.columns) {
        add_to(sums, multiply<true>(left[depth], Fragment<float, false>::load(
                                                     b.blocks.at(item, column, depth))));
      }
    }
    bool is_pending = false;
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const PatchPlace place = lane_place(m, n, strip, column, half);
      const int64_t line = b.line(item, place.column);
      is_pending |= certifier.finish<false>(
          product, place, sums[half], shifts, PatchRow<float>::load(b.shifts + line),
          [&](int i) { return ranges[i].floor(); }, [&](int j) { return b.floors[line + j]; });
    }
    certifier.flag(item, strip * kBlock, column * kBlock, is_pending);
  }
}

// The sums over one part of the depth. Its lines are the rows of a, and then the columns of b.
struct DeepPart {
  std::array<std::array<float, kMaxShortSide>, kMaxShortSide> sums;
  std::array<float, 2 * kMaxShortSide> shifts;
  std::array<Range<float>, 2 * kMaxShortSide> ranges;
};

// Each warp computes the factors of kBlock lines, and then the products of one block. A shift
// follows its line's maximum only in large steps, so that the roundings of rescaling fade.
__global__ void __launch_bounds__(kLopsidedThreads, kDeepBlocksPerMultiprocessor)
    deep_kernel(const __grid_constant__ DeviceProducts products, const RedoFlags redo_flags,
                DeepPart* results, const IndexDigit parts, int64_t part_depth) {
  constexpr float kLargestLead = 8;
  struct Step {
    std::array<Block<float>, kLopsidedWarps> factors;
    std::array<std::array<PatchRow<float>, kBlockPatches>, kLopsidedWarps> rescalings;
  };
  __shared__ Step steps[2];
  int64_t item = blockIdx.x;
  const int64_t begin = parts.take(item) * part_depth;
  const Product product = products[item];
  const int64_t end = std::min(begin + part_depth, ceil_div(product.shape.k, kBlock));
  const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
  const bool is_a = warp < kShortBlocks;
  const Matrix<float> source =
      is_a ? product.matrix<float>(kA) : product.matrix<float>(kB).transposed();
  const auto load = [&](int64_t depth) {
    return load_lane_scores(source, is_a ? product.shape.m : product.shape.n, product.shape.k,
                            warp % kShortBlocks, depth);
  };
  const int left = warp / kShortBlocks;
  const int right = kShortBlocks + warp % kShortBlocks;
  overlap_with_neighbours();
  redo_flags.clear(products.count);

  LaneRanges ranges;
  ranges.fill(Range<float>::none());
  auto shifts = PatchRow<float>::generate([](int /*i*/) { return -kLargest<float>; });
  LanePatches<float> sums{};
  LanePatches<float> next = load(begin);
#pragma unroll 1
  for (int64_t depth = begin; depth < end; ++depth) {
    const LanePatches<float> scores = next;
    if (depth + 1 < end) {
      next = load(depth + 1);
    }
    add_to_ranges(ranges, scores);
    const PatchRow<float> old = shifts;
    shifts = PatchRow<float>::generate([&](int i) {
      float greatest = ranges[i].greatest;
      greatest = ::fmax(greatest, __shfl_xor_sync(0xffffffffU, greatest, 1));
      greatest = ::fmax(greatest, __shfl_xor_sync(0xffffffffU, greatest, 2));
      return greatest - old[i] > kLargestLead ? greatest : old[i];
    });
    Step& step = steps[depth % 2];
    step.rescalings[warp][lane_row()] =
        PatchRow<float>::generate([&](int i) { return exact_factor(old[i], shifts[i]); });
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      step.factors[warp].store(lane_row(), lane_column(half), factors_of(scores[half], shifts));
    }
    __syncthreads();
    const LanePatches<float> terms =
        multiply<true>(Fragment<float, false>::load(step.factors[left]),
                       Fragment<float, false>::load(step.factors[right]));
    const PatchRow<float> of_rows = step.rescalings[left][lane_row()];
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const PatchRow<float> of_columns = step.rescalings[right][lane_column(half)];
      for_each_entry([&](int i, int j) {
        sums[half][i][j] = ::fma(sums[half][i][j] * of_rows[i], of_columns[j], terms[half][i][j]);
      });
    }
  }

  share_ranges(ranges);
  DeepPart& result = results[blockIdx.x];
#pragma unroll
  for (int half = 0; half < kHalves; ++half) {
    store_lines(&result.sums[left * kBlock + lane_row() * kPatch]
                            [warp % kShortBlocks * kBlock + lane_column(half) * kPatch],
                kMaxShortSide, sums[half]);
  }
  if (lane_column(0) == 0) {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      result.shifts[warp * kBlock + lane_row() * kPatch + i] = shifts[i];
      result.ranges[warp * kBlock + lane_row() * kPatch + i] = ranges[i];
    }
  }
}

// A warp brings one row of a patch to the lines' true maxima, and adds up its parts.
__global__ void __launch_bounds__(kMaxThreads)
    deep_merge_kernel(const __grid_constant__ Certifier<float> certifier, const DeepPart* results,
                      int parts) {
  constexpr int kPatchesPerRow = kMaxShortSide / kPatch;
  const int64_t item = blockIdx.x / (kMaxShortSide * kPatchesPerRow);
  const int row = static_cast<int>(blockIdx.x / kPatchesPerRow % kMaxShortSide);
  const int column = static_cast<int>(blockIdx.x % kPatchesPerRow) * kPatch;
  const Product product = certifier.products[item];
  const PatchPlace place = PatchPlace::in(product.shape.m, product.shape.n, row, column);
  const DeepPart* own = results + item * parts;
  overlap_with_neighbours();
  if (place.is_empty()) {
    return;
  }
  RowTeam team(static_cast<int>(blockDim.x), 1);
  // The columns' ranges, and then the row's.
  const auto line = [&](int i) { return i < kPatch ? kMaxShortSide + column + i : row; };
  std::array<float, kPatch + 1> greatest;
  std::array<float, kPatch + 1> floors;
#pragma unroll
  for (int i = 0; i <= kPatch; ++i) {
    Range<float> range = Range<float>::none();
    for (int part = static_cast<int>(threadIdx.x); part < parts;
         part += static_cast<int>(blockDim.x)) {
      range.merge(own[part].ranges[line(i)]);
    }
    greatest[i] = team.reduce(range.greatest, Max{});
    floors[i] = -team.reduce(-range.least, Max{}) - greatest[i];
  }
  std::array<double, kPatch> totals{};
  for (int part = static_cast<int>(threadIdx.x); part < parts;
       part += static_cast<int>(blockDim.x)) {
    const auto rescaling = [&](int i) {
      return exact_factor(own[part].shifts[line(i)], greatest[i]);
    };
    const auto sums = PatchRow<float>::load(&own[part].sums[row][column]);
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      totals[j] += sums[j] * rescaling(kPatch) * rescaling(j);
    }
  }
  const auto sums = make_patch<1, kPatch>(
      [&](int /*i*/, int j) { return static_cast<float>(team.reduce(totals[j], Plus{})); });
  if (threadIdx.x == 0 &&
      certifier.finish<false>(
          product, place, sums, std::array{greatest[kPatch]},
          PatchRow<float>::generate([&](int j) { return greatest[j]; }),
          [&](int /*i*/) { return floors[kPatch]; }, [&](int j) { return floors[j]; })) {
    certifier.redo_flags.at(item, row, column) = 1;
  }
}

}  // namespace

void tall_forward(const MatrixProducts& products, const DeviceLimits& limits,
                  const Certifier<float>& certifier) {
  MatrixProducts b_alone = products.transposed();
  b_alone.shape.n = 0;
  const FactorPair<float> factors(b_alone, limits);
  const int64_t strips = ceil_div(products.shape.m, kBlock);
  launch(tall_kernel, products.device,
         {.blocks = ceil_div(products.count() * strips, kLopsidedWarps),
          .threads = kLopsidedThreads,
          .overlaps_previous = true},
         certifier, factors[kA], IndexDigit(strips));
}

void deep_forward(const MatrixProducts& products, const DeviceLimits& limits,
                  const Certifier<float>& certifier) {
  const Split split = plan_deep(products.count(), products.shape.k, limits);
  const Workspace<DeepPart> results(products.count() * split.parts);

  launch(deep_kernel, products.device,
         {.blocks = products.count() * split.parts,
          .threads = kLopsidedThreads,
          .overlaps_previous = true},
         certifier.products, certifier.redo_flags, results.get(), IndexDigit(split.parts),
         split.depth);
  launch(deep_merge_kernel, products.device,
         {.blocks = products.count() * kMaxShortSide * kMaxShortSide / kPatch,
          .threads = split.parts > 64 ? 128 : kWarpSize,
          .overlaps_previous = true},
         certifier, results.get(), split.parts);
}

}  // namespace aten_ops::native::cuda
