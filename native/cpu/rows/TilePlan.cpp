#include "native/cpu/rows/TilePlan.h"

#include <algorithm>

#include "native/IntMath.h"

namespace aten_ops::native::cpu {
namespace {

// A row up to this long stays in L2 between its passes. A longer one is split and read twice.
constexpr int64_t kMaxWholeRow = 32768;
constexpr int64_t kAlongPart = 8192;
// Across rows, each step reads a run from another page. So a panel of a fixed number of vectors
// is as wide as it can be: rows that are split in any case go in short parts.
constexpr int64_t kMaxWholeRowAcross = 256;
constexpr int64_t kAcrossPart = 64;
constexpr int64_t kPanelVectors = 4096;
// Below this many vectors, reducing across the lanes of each row costs more than transposing.
constexpr int64_t kMinVectorsAlong = 3;

}  // namespace

TilePlan plan_tiles(const Rows& rows, int64_t lanes) {
  const auto longest = std::ranges::max_element(rows.dims, {}, &Batch::Dim::size);
  const int dim = rows.dims[0].size >= lanes ? 0 : static_cast<int>(longest - rows.dims.begin());
  const bool fills_lanes = 2 * rows.dims[dim].size >= lanes;
  const bool is_awkward_along = rows.steps[1] != 1 || rows.length < kMinVectorsAlong * lanes;
  if (rows.length < lanes || (fills_lanes && is_awkward_along)) {
    const int64_t part =
        rows.length <= kMaxWholeRowAcross ? std::max(rows.length, kAcrossPart) : kAcrossPart;
    return {.direction = Direction::Across,
            .tile_dim = dim,
            .rows_per_tile = std::min(kPanelVectors / part * lanes, rows.dims[dim].size),
            .parts = ceil_div(rows.length, part)};
  }
  return {.direction = Direction::Along,
          .tile_dim = 0,
          .rows_per_tile = 1,
          .parts = rows.length <= kMaxWholeRow ? 1 : ceil_div(rows.length, kAlongPart)};
}

}  // namespace aten_ops::native::cpu
