#include "native/combination/cuda/CombinationPlan.h"

#include <array>

#include "native/core/IntMath.h"

namespace aten_ops::native::cuda {
namespace {

// Whether every slice of an operand consists of aligned packs.
bool is_made_of_packs(const Rows& rows, int operand, int element_bytes) {
  const auto is_aligned = [&](int64_t bytes) {
    return bytes % (lane_positions(Access::Packed, element_bytes) * element_bytes) == 0;
  };
  return is_aligned(rows.dims[0].size * element_bytes) &&
         is_aligned(reinterpret_cast<intptr_t>(rows.data[operand])) &&
         is_aligned(rows.steps[operand] * element_bytes) &&
         std::all_of(rows.dims.begin() + 1, rows.dims.end(),
                     [&](const Batch::Dim& dim) { return is_aligned(dim.strides[operand]); });
}

Access choose_access(const Rows& rows, int bytes) {
  if (rows.dims[0].strides[0] != bytes || rows.dims[0].strides[1] != bytes) {
    return Access::Strided;
  }
  if (is_made_of_packs(rows, 0, bytes) && is_made_of_packs(rows, 1, bytes)) {
    return Access::Packed;
  }
  return rows.dims.size() == 1 ? Access::Shifted : Access::Strided;
}

}  // namespace

CombinationPlan plan_combination(const Rows& rows, int64_t outputs) {
  const auto bytes = static_cast<int>(c10::elementSize(rows.dtypes[0]));
  const Access access = choose_access(rows, bytes);
  const bool are_few = access == Access::Packed && outputs <= kFewOutputs;
  const int outputs_per_warp = are_few ? kFewOutputs : kOutputsPerWarp;
  const int64_t groups = ceil_div(outputs, outputs_per_warp);
  const int64_t runs = ceil_div(rows.count(), kWarpSize * lane_positions(access, bytes));
  return {.access = access,
          .outputs_per_warp = outputs_per_warp,
          .groups = groups,
          .blocks = ceil_div(runs * groups, kCombinationWarps)};
}

InnerProductsPlan plan_inner_products(const ProductShape& shape, int element_bytes, bool is_packed,
                                      const DeviceLimits& limits) {
  // A thread adds at most 1024 terms in a row.
  constexpr int64_t kMaxRuns = 128;
  const Access access = is_packed ? Access::Packed : Access::Strided;
  const bool is_large =
      is_packed && std::max(shape.m, shape.n) > inner_tile(false, element_bytes).rows;
  // Two waves on an H100. More warps spend their time on the sums across the lanes.
  const int64_t warps = limits.multiprocessors * (is_large ? 24 : 40);
  const InnerTile tile = inner_tile(is_large, element_bytes);
  const int64_t down = ceil_div(shape.m, tile.rows);
  const int64_t across = ceil_div(shape.n, tile.columns);
  const int64_t run = kWarpSize * lane_positions(access, element_bytes);
  const int64_t part_length =
      std::min(ceil_div(ceil_div(shape.k, run) * down * across, warps), kMaxRuns) * run;
  const int64_t parts = ceil_div(shape.k, part_length);
  return {.access = access,
          .is_large = is_large,
          .tiles_down = down,
          .tiles_across = across,
          .part_length = part_length,
          .parts = parts,
          .blocks = ceil_div(parts * down * across, kCombinationWarps)};
}

std::ostream& operator<<(std::ostream& out, Access access) {
  constexpr std::array kNames{"Packed", "Shifted", "Strided"};
  return out << kNames.at(static_cast<size_t>(access));
}

std::ostream& operator<<(std::ostream& out, const CombinationPlan& plan) {
  return out << plan.access << (plan.outputs_per_warp == kFewOutputs ? " few" : "")
             << " groups=" << plan.groups << " blocks=" << plan.blocks;
}

std::ostream& operator<<(std::ostream& out, const InnerProductsPlan& plan) {
  return out << plan.access << (plan.is_large ? " large" : " small") << " tiles=" << plan.tiles_down
             << 'x' << plan.tiles_across << " part_length=" << plan.part_length
             << " parts=" << plan.parts << " blocks=" << plan.blocks;
}

}  // namespace aten_ops::native::cuda
