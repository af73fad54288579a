#include "dispatch/Types.h"
#include "native/MarginParameters.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/rows/RunRows.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename scalar_t>
struct MultiMarginLoss : RowOp<scalar_t, void>, MergeBySum<at::opmath_type<scalar_t>> {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;

  MarginParameters<scalar_t> call;

  template <typename Slice>
  V reduce(const Slice& slice, const Lanes<T>& lanes) const {
    const V target_score =
        lanes.gather([&](const Row& row) { return call.score(row, call.target(row)); });
    // Indices inside a part are exact in T, and those outside it stay outside when they round.
    const V skipped = lanes.gather([&](const Row& row) { return call.target(row) - slice.origin; });
    const auto hinge = [=, margin = V(call.margin)](V j, V score) {
      // The scores cancel first: a large common offset would swallow the margin. clamp_min keeps
      // NaN.
      return at::vec::clamp_min((score - target_score) + margin, V(0)) & (j != skipped);
    };
    if (!call.is_squared) {
      return slice.sum(hinge);
    }
    return slice.sum([=](V j, V score) {
      const V value = hinge(j, score);
      return value * value;
    });
  }

  void store(const V& sums, const Lanes<T>& lanes) const {
    lanes.scatter(sums,
                  [&](const Row& row, T sum) { call.store_loss(row, call.target(row), sum); });
  }
};

}  // namespace

void multi_margin_loss(const Rows& rows, int64_t p, double margin, const at::TensorBase& weight) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    run_rows(rows, MultiMarginLoss<scalar_t>{{}, {}, {rows, p, margin, weight}});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
