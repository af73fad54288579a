#include "native/cpu/rows/TilePlan.h"

#include <algorithm>

#include "native/core/IntMath.h"

namespace aten_ops::native::cpu {
namespace {

// A row up to this long stays in L2 between its passes. A longer one is split and read twice.
constexpr int64_t kMaxWholeRow = 32768;
constexpr int64_t kAlongPart = 8192;
// Short rows share the cost of setting up a tile, which still fits L1.
constexpr int64_t kAlongTile = 2048;
// Across rows, each step reads a run from another page, so panels are as wide as their size allows.
constexpr int64_t kPanelVectors = 1024;
constexpr int64_t kAcrossPart = 64;
// A longer row stays whole in a larger panel with the shortest run, if there are enough such tiles
// for the threads. That beats a second read and a second exponential by a quarter.
constexpr int64_t kShortestRun = 64;
constexpr int64_t kMaxWholeRowAcross = 4096;
constexpr int64_t kEnoughTiles = 16;

}  // namespace

TilePlan plan_tiles(const Rows& rows, int64_t lanes, int64_t min_vectors_along) {
  const auto longest = std::ranges::max_element(rows.dims, {}, &Batch::Dim::size);
  const int dim = rows.dims[0].size >= lanes ? 0 : static_cast<int>(longest - rows.dims.begin());
  const bool fills_lanes = 2 * rows.dims[dim].size >= lanes;
  const auto is_closer_across = [&](int operand) {
    const auto bytes = static_cast<int64_t>(c10::elementSize(rows.dtypes[operand]));
    return rows.steps[operand] > 1 && rows.dims[dim].strides[operand] < rows.steps[operand] * bytes;
  };
  // The two directions round differently. For adjacent elements the choice follows from the length
  // alone, so that a row's bits do not depend on the other rows.
  const bool is_short = rows.length < min_vectors_along * lanes;
  if (is_short || (fills_lanes && (is_closer_across(0) || is_closer_across(1)))) {
    const bool is_whole =
        rows.length <=
        (rows.count() >= kEnoughTiles * kShortestRun ? kMaxWholeRowAcross : 4 * kAcrossPart);
    const int64_t part = is_whole ? std::max(rows.length, kAcrossPart) : kAcrossPart;
    const int64_t run = std::max(kPanelVectors / part * lanes, kShortestRun);
    return {.direction = Direction::Across,
            .tile_dim = dim,
            .rows_per_tile = std::min(run, rows.dims[dim].size),
            .parts = ceil_div(rows.length, part)};
  }
  return plan_along(rows);
}

TilePlan plan_along(const Rows& rows) {
  return {.direction = Direction::Along,
          .tile_dim = 0,
          .rows_per_tile = std::clamp<int64_t>(kAlongTile / rows.length, 1, rows.dims[0].size),
          .parts = rows.length <= kMaxWholeRow ? 1 : ceil_div(rows.length, kAlongPart)};
}

std::ostream& operator<<(std::ostream& out, const TilePlan& plan) {
  return out << (plan.direction == Direction::Along ? "Along" : "Across")
             << (plan.parts > 1 ? " split" : " whole") << " parts=" << plan.parts
             << " rows_per_tile=" << plan.rows_per_tile;
}

}  // namespace aten_ops::native::cpu
