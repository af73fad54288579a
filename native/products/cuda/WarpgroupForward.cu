#include "native/cuda/hopper/Gemm.cuh"
#include "native/products/cuda/Certifier.cuh"

// The certified product on Hopper, from factors in the form of FactorLayout::Lines.
namespace aten_ops::native::cuda {
namespace {

constexpr int kTileColumns = 128;

// As in Mma.cuh, each step starts from zero with its smallest terms, and is added with rounding.
class SplitSums {
 public:
  static constexpr int kPending = 0;

  WarpSums<kTileColumns> sums{};

  // Only long sums touch `totals`, which is this lane's column of a matrix in shared memory.
  __device__ SplitSums(int steps, uint32_t memory)
      : totals_(static_cast<float*>(__cvta_shared_to_generic(memory)) + threadIdx.x % kWarpSize),
        steps_(steps) {}

  __device__ void start_step(uint32_t left, uint32_t right, int /*step*/) {
#pragma unroll
    for (int parts = 3; parts >= 0; --parts) {
#pragma unroll
      for (int k = 0; k < kBlock; k += kInstructionDepth) {
        start_product<c10::BFloat16>(step_, left + offset_in_box(0, parts / 2 * kBlock + k),
                                     right + offset_in_box(0, parts % 2 * kBlock + k),
                                     parts < 3 || k > 0);
      }
    }
  }

  __device__ void finish_step(int step) {
    step_.pin();
#pragma unroll
    for (int i = 0; i < kTileColumns / 2; ++i) {
      sums.entries[i] += step_.entries[i];
    }
    const bool is_last = step + 1 == steps_;
    if (steps_ > kCarryPeriod && (is_last || (step + 1) % kCarryPeriod == 0)) {
#pragma unroll
      for (int i = 0; i < kTileColumns / 2; ++i) {
        float& total = totals_[i * kWarpSize];
        total = carried(sums.entries[i], step < kCarryPeriod ? 0 : total, is_last);
      }
    }
  }

  __device__ void finish() {}

 private:
  WarpSums<kTileColumns> step_;
  float* totals_;
  int steps_;
};

struct CertifierJob {
  static constexpr int kRows = kWarpgroupRows;
  static constexpr int kColumns = kTileColumns;
  // One warpgroup multiplies while the other adds up a step.
  static constexpr bool kTakesTurns = false;
  static constexpr int kWarpBytes = kWarpRows * kColumns * sizeof(float);
  using Sums = SplitSums;

  Certifier<float> certifier;
  Factors<float> a;
  Factors<float> b;

  static constexpr int kPatches = kColumns / (4 * kPatch);

  // A lane's row and columns, which the order of the factors' lines makes those of patches.
  static __device__ int row_in(const TilePlace& tile) {
    return tile.row + 2 * WarpSums<kColumns>::row(0);
  }
  static __device__ int column_in(const TilePlace& tile, int patch) {
    return tile.column + patch * 4 * kPatch + 2 * WarpSums<kColumns>::first_column();
  }

  struct Shifts {
    Pack<float, 2> rows;
    std::array<PatchRow<float>, kPatches> columns;
  };

  __device__ Shifts prepare(const TilePlace& tile, uint32_t /*memory*/) const {
    const auto [m, k, n] = certifier.products.shape;
    Shifts shifts;
    shifts.rows =
        Pack<float, 2>::load(a.shifts + a.line(tile.item, row_in(tile) < m ? row_in(tile) : 0));
#pragma unroll
    for (int patch = 0; patch < kPatches; ++patch) {
      const int column = column_in(tile, patch);
      shifts.columns[patch] =
          PatchRow<float>::load(b.shifts + b.line(tile.item, column < n ? column : 0));
    }
    return shifts;
  }

  __device__ void operator()(const TilePlace& tile, const Shifts& shifts, Sums& split,
                             uint32_t /*memory*/) const {
    const Product product = certifier.products[tile.item];
    const int row = row_in(tile);
#pragma unroll
    for (int patch = 0; patch < kPatches; ++patch) {
      const int column = column_in(tile, patch);
      const PatchPlace place = PatchPlace::in(product.shape.m, product.shape.n, row, column);
      const auto sums =
          make_patch<2, kPatch>([&](int i, int j) { return split.sums.at(i, patch * kPatch + j); });
      if (!place.is_empty() &&
          certifier.finish<false>(
              product, place, sums, shifts.rows, shifts.columns[patch],
              [&](int i) { return a.floors[a.line(tile.item, row + i)]; },
              [&](int j) { return b.floors[b.line(tile.item, column + j)]; })) {
        certifier.redo_flags.at(tile.item, row, column) = 1;
      }
    }
  }
};

}  // namespace

void warpgroup_forward(const MatrixProducts& products, const DeviceLimits& limits,
                       const Certifier<float>& certifier) {
  const FactorPair<float> factors(products, limits, FactorLayout::Lines, certifier.redo_flags);
  const int64_t depth = 2 * round_up(products.shape.k, kBlock);
  const auto operand = [&](const Blocks<float>& blocks) {
    return GemmOperand{blocks.data, blocks.rows * kBlock, depth};
  };
  launch_warpgroup_gemm(products.device, products.count(), operand(factors[kA].blocks),
                        operand(factors[kB].blocks), depth,
                        CertifierJob{certifier, factors[kA], factors[kB]});
}

}  // namespace aten_ops::native::cuda
