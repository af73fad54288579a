#include "native/cuda/LinearCombinationPlan.h"

#include <algorithm>

#include "native/IntMath.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {
namespace {

// Whether every slice of an operand consists of aligned packs.
bool is_made_of_packs(const Rows& rows, int operand, int64_t element_bytes) {
  const auto is_aligned = [](int64_t bytes) { return bytes % kPackBytes == 0; };
  return rows.dims[0].strides[operand] == element_bytes &&
         is_aligned(rows.dims[0].size * element_bytes) &&
         is_aligned(reinterpret_cast<intptr_t>(rows.data[operand])) &&
         is_aligned(rows.steps[operand] * element_bytes) &&
         std::all_of(rows.dims.begin() + 1, rows.dims.end(),
                     [&](const Batch::Dim& dim) { return is_aligned(dim.strides[operand]); });
}

}  // namespace

CombinationPlan plan_combination(const Rows& rows) {
  const auto element_bytes = static_cast<int>(c10::elementSize(rows.dtypes[0]));
  const bool is_packed =
      is_made_of_packs(rows, 0, element_bytes) && is_made_of_packs(rows, 1, element_bytes);
  const int width = is_packed ? kPackBytes / element_bytes : 1;
  return {.width = width, .blocks = ceil_div(rows.count() / width, kCombinationThreads)};
}

std::ostream& operator<<(std::ostream& out, const CombinationPlan& plan) {
  return out << "width=" << plan.width << " blocks=" << plan.blocks;
}

}  // namespace aten_ops::native::cuda
