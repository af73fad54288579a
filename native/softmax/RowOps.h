#pragma once

#include "native/core/Elements.h"
#include "native/core/ExpSum.h"
#include "native/core/ShiftedLog.h"

// The row operators of the softmax family that read the logits, for both devices. See core/RowOp.h.
namespace aten_ops::native {

template <typename V, typename input_t, typename output_t, bool IsLog>
struct Softmax : RowOp<input_t, output_t>, MergeExpSums<V> {
  using M = Math<V>;
  using T = typename M::Scalar;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(Slice& slice, Team& team, const Lanes& /*rows*/) const {
    if constexpr (IsLog) {
      return ExpSum<V>::for_log(slice, team);
    } else {
      return ExpSum<V>::of(slice, team, /*writes_exponentials=*/true);
    }
  }

  template <typename Slice, typename Lanes>
  C10_DEVICE void write(const Slice& slice, const ExpSum<V>& total, const Lanes& /*rows*/) const {
    // A row of -inf has sum 0, and turns NaN by itself: as -inf + inf, or as 0 * inf.
    const auto unless_infinite = [](const V& x) {
      return M::select(x < V(kInfinity<T>), x, V(kNaN<T>));
    };
    if constexpr (IsLog) {
      slice.map([shift = total.shift, log_sum = unless_infinite(M::fast_log1p(total.excess()))](
                    auto /*j*/, V x) { return (x - shift) - log_sum; });
    } else if constexpr (sizeof(output_t) == 2) {
      // Only the GPU has such an output_t. It saves an instruction where they are shortest.
      const V scale = M::fast_divide(V(1 / M::kRaise), unless_infinite(total.sum));
      slice.map(
          [=, shift = total.shift](auto /*j*/, V x) { return M::raised_exp(x - shift) * scale; });
    } else {
      total.write_exponentials(slice, M::fast_divide(V(1), unless_infinite(total.sum)));
    }
  }
};

template <typename V, typename Dtype, typename scalar_t = typename Dtype::Scalar>
struct LogSumExp : RowOp<scalar_t, void>, MergeExpSums<V> {
  using T = typename Math<V>::Scalar;

  c10::ScalarType dtype;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return ExpSum<V>::for_log(slice, team);
  }

  template <typename Lanes>
  C10_DEVICE void store(const ExpSum<V>& total, const Lanes& rows) const {
    const auto store_one = [&](const Row& row, T shift, T sum, T excess) {
      Dtype::store(row.data[0], 0, dtype, shifted_log1p(shift, sum, excess));
    };
    rows.scatter(store_one, total.shift, total.sum, total.excess());
  }
};

// The row's gradient times softmax(x). The usual exp(x - result) fails at large magnitudes, where
// the result has rounded log(sum) away.
template <typename V, typename Dtype, typename scalar_t = typename Dtype::Scalar>
struct LogSumExpBackward : RowOp<scalar_t, scalar_t, 1, 1>, MergeExpSums<V> {
  using M = Math<V>;

  c10::ScalarType dtype;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return ExpSum<V>::of(slice, team, /*writes_exponentials=*/true);
  }

  template <typename Slice, typename Lanes>
  C10_DEVICE void write(const Slice& slice, const ExpSum<V>& total, const Lanes& rows) const {
    const V grad = rows.gather([&](const Row& row) { return Dtype::load(row.data[2], 0, dtype); });
    const V scale = M::keep_if(total.sum != V(0), [&] { return M::fast_divide(grad, total.sum); });
    total.write_exponentials(slice, scale);
  }
};

}  // namespace aten_ops::native
