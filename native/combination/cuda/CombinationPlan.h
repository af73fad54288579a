#pragma once

#include <algorithm>
#include <ostream>

#include "native/core/MatrixProducts.h"
#include "native/core/Rows.h"
#include "native/cuda/DeviceLimits.h"
#include "native/cuda/Geometry.h"

// In both kernels a warp is on its own. It takes a run of adjacent positions of several slices at a
// time. Warps that read the same run are neighbours, so all but one find it in the cache.
namespace aten_ops::native::cuda {

inline constexpr int kCombinationWarps = 4;

enum class Access : uint8_t {
  Packed,   // the slices consist of aligned packs, and a thread loads one
  Shifted,  // each slice is contiguous, with its own misalignment; packs pass through shared memory
  Strided,  // a thread loads single elements
};

// The positions of a run that one thread holds. A single element takes a whole register.
constexpr int lane_positions(Access access, int element_bytes) {
  return std::min(kPackBytes / element_bytes, access == Access::Strided ? 4 : 8);
}

// A warp makes this many slices, or the smaller number for a Packed call that has no more.
inline constexpr int kOutputsPerWarp = 8;
inline constexpr int kFewOutputs = 4;

struct CombinationPlan {
  Access access;
  int outputs_per_warp;
  int64_t groups;  // of outputs
  int64_t blocks;
};

// For `outputs` slices of output.
CombinationPlan plan_combination(const Rows& rows, int64_t outputs);

// The sums of one warp. The large tile fills 64 registers, and the small one leaves room for more
// warps, which few rows need to have enough loads in flight.
struct InnerTile {
  int rows;
  int columns;
};

constexpr InnerTile inner_tile(bool is_large, int element_bytes) {
  return {is_large && element_bytes <= 4 ? 8 : 4, is_large && element_bytes <= 8 ? 8 : 4};
}

struct InnerProductsPlan {
  Access access;  // Packed or Strided
  bool is_large;  // only if Packed
  int64_t tiles_down;
  int64_t tiles_across;
  int64_t part_length;  // whole runs
  int64_t parts;
  int64_t blocks;
};

// `is_packed` tells whether both operands consist of aligned packs.
InnerProductsPlan plan_inner_products(const ProductShape& shape, int element_bytes, bool is_packed,
                                      const DeviceLimits& limits);

std::ostream& operator<<(std::ostream& out, Access access);
std::ostream& operator<<(std::ostream& out, const CombinationPlan& plan);
std::ostream& operator<<(std::ostream& out, const InnerProductsPlan& plan);

}  // namespace aten_ops::native::cuda
