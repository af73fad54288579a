#pragma once

#include "native/core/Elements.h"
#include "native/core/RowOp.h"

namespace aten_ops::native {

// Each row's sum over `divisor`, as a row operator.
template <typename V, typename T = typename Math<V>::Scalar>
struct RowSum : RowOp<T, void>, MergeBySum<V> {
  T divisor;
  c10::ScalarType result_type;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return team.reduce(slice.sum([](auto /*j*/, V x) { return x; }), Plus{});
  }

  template <typename Lanes>
  C10_DEVICE void store(const V& sums, const Lanes& rows) const {
    rows.scatter([&](const Row& row,
                     T sum) { DynamicDtype<T>::store(row.data[0], 0, result_type, sum / divisor); },
                 sums);
  }
};

}  // namespace aten_ops::native
