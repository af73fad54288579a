#include "native/products/cuda/ProductPlan.h"

#include <algorithm>
#include <limits>

#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {
namespace {

// The Small kernel keeps plain running sums, and this many terms stay within the error bound.
constexpr int64_t kMaxSmallSize = 128;

int64_t longest(const ProductShape& shape) {
  return std::max({shape.m, shape.k, shape.n});
}

// The Thin kernel takes about twice as long for a term, but has no idle outputs.
bool fills_tiles(const ProductShape& shape) {
  constexpr int64_t kMinDepth = 8;
  return shape.k >= kMinDepth &&
         8 * shape.m * shape.n >= 5 * round_up(shape.m, kTile) * round_up(shape.n, kTile);
}

// At most `parts` parts, each a multiple of `unit` and, if there are several, at least `least`.
Split split_depth(int64_t depth, int64_t parts, int64_t least, int64_t unit) {
  const int64_t each =
      round_up(ceil_div(depth, std::max<int64_t>(std::min(parts, depth / least), 1)), unit);
  return {static_cast<int>(ceil_div(depth, each)), each};
}

bool has_short_offsets(const MatrixProducts& products) {
  const auto [m, k, n] = products.shape;
  const auto fits = [&](ProductOperand operand, int64_t rows, int64_t columns) {
    const auto [down, across] = products.strides[operand];
    // The batch's stride is in bytes, which errs on the safe side.
    return (products.count() - 1) * products.dims[0].strides[operand] + (rows - 1) * down +
               (columns - 1) * across <
           std::numeric_limits<int32_t>::max();
  };
  return products.dims.size() == 1 && fits(kOut, m, n) && fits(kA, m, k) && fits(kB, k, n) &&
         fits(kRecord, m, n) && fits(kGrad, m, n) && fits(kGradA, m, k);
}

bool prefers_direct(const ProductProblem& problem, bool fits_small) {
  const ProductShape& shape = problem.shape;
  if (fits_small) {
    // In a Small product whose sides differ much, most threads would only load.
    const bool is_lopsided = shape.intensity() <= 3.5 && longest(shape) > 16;
    return is_lopsided || (!problem.may_certify && fills_tiles(shape));
  }
  // The Tensor strategy moves each operand three times, and takes as long to launch as these terms.
  constexpr double kFewTerms = 1 << 23;
  const double terms = static_cast<double>(problem.count * shape.m * shape.n) * shape.k;
  return !problem.may_certify || shape.intensity() <= 12 || terms <= kFewTerms;
}

// `is_direct` says whether the product would otherwise take the Direct strategy.
bool prefers_shallow(const ProductProblem& problem, bool is_direct) {
  const bool is_very_shallow = problem.shape.k <= kMaxShallowDepth / 2;
  if (is_direct) {
    return is_very_shallow || !fills_tiles(problem.shape);
  }
  // The Small kernel's backward is far faster on certified outputs than on direct ones.
  return !problem.may_certify ||
         (is_very_shallow && problem.shape.intensity() <= 3 && !problem.has_record);
}

}  // namespace

bool can_run(ProductStrategy strategy, const ProductProblem& problem, const DeviceLimits& limits) {
  if (strategy == ProductStrategy::Shallow) {
    return problem.shape.k <= kMaxShallowDepth && problem.has_short_offsets;
  }
  if (strategy != ProductStrategy::Small) {
    return strategy == ProductStrategy::Direct || problem.may_certify;
  }
  if (longest(problem.shape) > kMaxSmallSize) {
    return false;
  }
  const SmallPlan plan = plan_small(problem.shape, problem.value_bytes, kBackwardPlanes);
  return plan.threads_per_item <= max_small_threads(problem.value_bytes) &&
         plan.shared_bytes <= limits.shared_bytes_per_block;
}

ProductPlan plan_products(const ProductProblem& problem, const DeviceLimits& limits) {
  const bool fits_small = can_run(ProductStrategy::Small, problem, limits);
  const bool is_direct = prefers_direct(problem, fits_small);
  if (prefers_shallow(problem, is_direct) && can_run(ProductStrategy::Shallow, problem, limits)) {
    return {ProductStrategy::Shallow, limits};
  }
  if (is_direct) {
    return {ProductStrategy::Direct, limits};
  }
  return {fits_small ? ProductStrategy::Small : ProductStrategy::Tensor, limits};
}

ProductPlan choose_product_plan(const char* kernel, const MatrixProducts& products,
                                bool may_certify, const DeviceLimits& limits) {
  const ProductProblem problem{
      products.whole_count, products.shape,        products.dtypes[kOut] == c10::kDouble ? 8 : 4,
      may_certify,          products.has(kRecord), has_short_offsets(products)};
  const ProductPlanner* forced = ForcedProductPlanner::current();
  const ProductPlan plan =
      forced == nullptr ? plan_products(problem, limits) : (*forced)(problem, limits);
  log_plan(kernel, plan.strategy, problem);
  return plan;
}

bool is_made_of_vectors(const MatrixProducts& products) {
  const auto has_vector_rows = [&](ProductOperand operand) {
    const auto bytes = static_cast<int64_t>(kPatch * c10::elementSize(products.dtypes[operand]));
    return products.strides[operand].column == 1 && products.strides[operand].row % kPatch == 0 &&
           products.dims[0].strides[operand] % bytes == 0 &&
           reinterpret_cast<intptr_t>(products.data[operand]) % bytes == 0;
  };
  return products.shape.k % kPatch == 0 && products.shape.n % kPatch == 0 &&
         std::ranges::all_of(std::array{kOut, kA, kB}, has_vector_rows);
}

bool has_shallow_gradient(const MatrixProducts& products) {
  return products.shape.n <= 2 && has_short_offsets(products);
}

SmallPlan plan_small(const ProductShape& shape, int value_bytes, int planes) {
  constexpr int kThreads = 128;
  const auto patches = [](int64_t size) { return static_cast<int>(ceil_div(size, kPatch)); };
  const int m = patches(shape.m);
  const int k = patches(shape.k);
  const int n = patches(shape.n);
  const int threads_per_item = std::max({m * k, k * n, m * n});
  // Odd pitches spread the rows of patches, and the items, over the banks.
  const int slots = std::max({m * (k | 1), k * (n | 1), m * (n | 1)}) | 1;
  const int items = std::max(kThreads / threads_per_item, 1);
  // Beside the planes: the shifts, and the exponent of the gradient.
  const int vectors = planes * kSlotRows * slots + ((m + n + 1) | 1);
  return {threads_per_item, items, slots, items * vectors * kPatch * value_bytes};
}

DirectPlan plan_direct(const DirectProblem& problem, const DeviceLimits& limits) {
  constexpr int64_t kMaxParts = 2048;
  const auto [m, k, n] = problem.shape;
  const int64_t blocks =
      int64_t{limits.multiprocessors} * direct_blocks_per_multiprocessor(problem.value_bytes);
  const int64_t tiles = problem.count * ceil_div(m, kTile) * ceil_div(n, kTile);
  // A tile's partial sums cost as much as a few slices, so tiles share only long sums.
  const Split tiled = split_depth(k, std::min(blocks / tiles, kMaxParts), 8 * kBlock, kBlock);
  if (fills_tiles(problem.shape) && 2 * tiles * tiled.parts >= blocks) {
    return {.is_tiled = true, .split = tiled};
  }
  const int rows = m > 2 ? kPatch : 1;
  const int columns = n > 2 ? kPatch : 1;
  const int64_t down = ceil_div(m, rows);
  const int64_t across = ceil_div(n, columns);
  // The larger operand decides which threads are adjacent, unless the result is larger still.
  const MatrixStrides larger = m > n ? problem.left.transposed() : problem.right;
  const bool is_lengthwise = down * across == 1 || larger.row < larger.column;
  const bool goes_down =
      std::min(m, n) > k ? problem.out.row < problem.out.column : m > n && !is_lengthwise;

  const int64_t sharing =
      std::max<int64_t>(blocks * kDirectThreads / (problem.count * down * across), 1);
  // Whichever threads are adjacent read a line of the cache together.
  constexpr int64_t kLineLanes = 8;
  constexpr int64_t kMinTermsPerThread = 2 * kPatch;
  const int64_t most = std::min(
      ceil_power_of_two(ceil_div(k, kMinTermsPerThread)),
      kDirectThreads /
          (is_lengthwise ? 1 : std::min(ceil_power_of_two(goes_down ? down : across), kLineLanes)));
  const int64_t lanes =
      std::min(std::max(ceil_power_of_two(sharing + 1) / 2, is_lengthwise ? kLineLanes : 1), most);
  return {.is_tiled = false,
          .split = split_depth(k, std::min(sharing / lanes, kMaxParts),
                               4 * kMinTermsPerThread * lanes, lanes * kPatch),
          .rows = rows,
          .columns = columns,
          .lanes = static_cast<int>(lanes),
          .is_lengthwise = is_lengthwise,
          .goes_down = goes_down};
}

ScatterPlan plan_scatter(int64_t rows, int64_t width, int64_t depth, int sum_bytes,
                         const DeviceLimits& limits) {
  // Each range reads all the outputs, but a narrower one lets more warps share a multiprocessor.
  constexpr int64_t kSharedBytes = 32 * 1024;
  constexpr int64_t kWarpsPerMultiprocessor = 12;
  constexpr int64_t kMinPartDepth = 256;
  constexpr int64_t kMaxParts = 512;
  const int64_t range = std::min<int64_t>(width, kSharedBytes / (kWarpSize * sum_bytes));
  const int64_t warps = ceil_div(rows, kWarpSize) * ceil_div(width, range);
  const int64_t parts =
      std::min(limits.multiprocessors * kWarpsPerMultiprocessor / warps, kMaxParts);
  return {static_cast<int>(range), split_depth(depth, parts, kMinPartDepth, kPatch)};
}

FactorPlan plan_factors(int64_t count, const ProductShape& shape, int value_bytes,
                        const DeviceLimits& limits) {
  constexpr int kThreadsPerBlock = kBlock * kBlock / (kPatch * kPatch);
  constexpr int64_t kMaxParts = 256;
  const int64_t depth = ceil_div(shape.k, kBlock);
  const int64_t strips = count * (ceil_div(shape.m, kBlock) + ceil_div(shape.n, kBlock));
  // Wide blocks keep few strips in flight, so the second read finds them in L2. Narrow ones spread
  // a small problem further, and spend less on merging ranges.
  const bool is_wide = depth >= 64 || (depth >= 16 && strips >= 2 * limits.multiprocessors);
  const int64_t step = std::min<int64_t>(
      depth, (is_wide ? max_factor_threads(value_bytes) : 256) / kThreadsPerBlock);
  const int64_t parts = std::min(limits.multiprocessors * 2 / strips, kMaxParts);
  return {static_cast<int>(step * kThreadsPerBlock), split_depth(depth, parts, step, step)};
}

TensorRoute plan_tensor_route(int64_t count, const ProductShape& shape, c10::ScalarType dtype,
                              const DeviceLimits& limits) {
  const auto [m, k, n] = shape;
  const auto [shorter, longer] = std::minmax({m, n});
  if (dtype != c10::kFloat) {
    return TensorRoute::Blocks;
  }
  // Beyond this, each warp's reading all factors of the shorter side costs more than it saves.
  constexpr int64_t kWidestTall = 256;
  if (k <= kMaxShortSide && shorter <= kWidestTall && longer >= 8 * shorter) {
    return m > n ? TensorRoute::Tall : TensorRoute::Wide;
  }
  // Its merge takes a thread block for each four outputs.
  constexpr int64_t kMostDeep = 16;
  if (longer <= kMaxShortSide && k >= 8 * kMaxShortSide && count <= kMostDeep) {
    return TensorRoute::Deep;
  }
  // Warpgroups are 5/3 as fast, if their tiles of 256 x 128 fill the GPU's pairs of
  // multiprocessors.
  const int64_t outputs =
      round_up(count * ceil_div(m, 256) * ceil_div(n, 128), ceil_div(limits.multiprocessors, 2)) *
      256 * 128;
  const bool fits =
      std::max(count * round_up(longer, kBlock), 2 * round_up(k, kBlock)) <= kMaxWarpgroupSide;
  return limits.has_warpgroups() && fits && k >= 4 * kBlock && 5 * count * m * n >= 3 * outputs
             ? TensorRoute::Warpgroups
             : TensorRoute::Blocks;
}

Split plan_deep(int64_t count, int64_t depth, const DeviceLimits& limits) {
  const int64_t blocks = ceil_div(depth, kBlock);
  const int64_t resident =
      std::max<int64_t>(limits.multiprocessors * kDeepBlocksPerMultiprocessor / count, 1);
  return split_depth(blocks, round_up(ceil_div(blocks, kCarryPeriod), resident), 2, 1);
}

GemmPlan plan_gemm(int64_t count, const ProductShape& shape, int value_bytes,
                   const DeviceLimits& limits) {
  const auto tiles = [&](const GemmTile& tile) {
    return count * ceil_div(shape.m, tile.rows() * kBlock) *
           ceil_div(shape.n, tile.columns() * kBlock);
  };
  const auto waves = [&](const GemmTile& tile) {
    return ceil_div(tiles(tile), limits.multiprocessors);
  };
  // A large tile does the work of two small ones in 7/8 of the time.
  const bool is_large = value_bytes == 4 &&
                        kLargeGemmTile.shared_bytes(value_bytes) <= limits.shared_bytes_per_block &&
                        7 * waves(kLargeGemmTile) <= 4 * waves(kSmallGemmTile);
  // Each warp of the merge keeps a plain running sum.
  constexpr int64_t kMaxParts = 256;
  constexpr int64_t kMinPartBlocks = 4;
  const int64_t parts = is_large ? 1 : limits.multiprocessors * 2 / tiles(kSmallGemmTile);
  return {is_large,
          split_depth(ceil_div(shape.k, kBlock), std::min(parts, kMaxParts), kMinPartBlocks, 1)};
}

std::ostream& operator<<(std::ostream& out, ProductStrategy strategy) {
  constexpr std::array kNames{"Shallow", "Small", "Direct", "Tensor"};
  return out << kNames.at(static_cast<size_t>(strategy));
}

std::ostream& operator<<(std::ostream& out, TensorRoute route) {
  constexpr std::array kNames{"Blocks", "Warpgroups", "Tall", "Wide", "Deep"};
  return out << kNames.at(static_cast<size_t>(route));
}

std::ostream& operator<<(std::ostream& out, const ProductProblem& problem) {
  return out << problem.count << " of " << problem.shape << ", " << problem.value_bytes << "-byte";
}

std::ostream& operator<<(std::ostream& out, const Split& split) {
  return out << (split.parts > 1 ? "split" : "whole") << " parts=" << split.parts;
}

std::ostream& operator<<(std::ostream& out, const DirectPlan& plan) {
  if (plan.is_tiled) {
    return out << "Tiled " << plan.split;
  }
  return out << "Thin " << plan.rows << 'x' << plan.columns
             << (plan.is_lengthwise ? " lengthwise " : " crosswise ") << plan.split
             << " lanes=" << plan.lanes;
}

std::ostream& operator<<(std::ostream& out, const GemmPlan& plan) {
  return out << (plan.is_large ? "Large " : "Small ") << plan.split;
}

}  // namespace aten_ops::native::cuda
