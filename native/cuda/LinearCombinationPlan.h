#pragma once

#include <ostream>

#include "native/Rows.h"

namespace aten_ops::native::cuda {

inline constexpr int kCombinationThreads = 128;

struct CombinationPlan {
  int width;  // adjacent elements that a thread takes from each slice: a pack, or 1
  int64_t blocks;
};

CombinationPlan plan_combination(const Rows& rows);

std::ostream& operator<<(std::ostream& out, const CombinationPlan& plan);

}  // namespace aten_ops::native::cuda
