#pragma once

#include "native/core/Elements.h"
#include "native/core/ExpSum.h"
#include "native/core/ShiftedLog.h"

// The row operators of the softmax family, for both devices. See core/RowOp.h.
namespace aten_ops::native {

template <typename V, typename input_t, typename output_t>
struct Softmax : RowOp<input_t, output_t>, MergeExpSums<V> {
  using M = Math<V>;
  using T = typename M::Scalar;

  bool is_log;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return ExpSum<V>::of(slice, team, /*writes_exponentials=*/!is_log);
  }

  template <typename Slice, typename Lanes>
  C10_DEVICE void write(const Slice& slice, const ExpSum<V>& total, const Lanes& /*rows*/) const {
    // A row of -inf has sum 0, and turns NaN by itself: as -inf + inf, or as 0 * inf.
    const V sum = M::select(total.sum < V(kInfinity<T>), total.sum, V(kNaN<T>));
    if (is_log) {
      slice.map([shift = total.shift, log_sum = M::fast_log(sum)](auto /*j*/, V x) {
        return (x - shift) - log_sum;
      });
    } else {
      total.write_exponentials(slice, M::fast_divide(V(1), sum));
    }
  }
};

// With y the forward result and g its gradient: y * (g - sum(g * y)), or g - exp(y) * sum(g).
template <typename V, typename narrow_t, typename wide_t>
struct SoftmaxBackward : RowOp<wide_t, narrow_t, 2>, MergeBySum<V> {
  bool is_log;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    const V sum = Math<V>::with_flag(is_log, [&](auto of_log) {
      return slice.sum([of_log](auto /*j*/, V g, V y) { return of_log ? g : g * y; });
    });
    return team.reduce(sum, Plus{});
  }

  template <typename Slice, typename Lanes>
  C10_DEVICE void write(const Slice& slice, const V& sum, const Lanes& /*rows*/) const {
    if (is_log) {
      slice.map([sum](auto /*j*/, V g, V y) { return g - Math<V>::fast_exp(y) * sum; });
    } else {
      slice.map([sum](auto /*j*/, V g, V y) { return y * (g - sum); });
    }
  }
};

template <typename V, typename Dtype, typename scalar_t = typename Dtype::Scalar>
struct LogSumExp : RowOp<scalar_t, void>, MergeExpSums<V> {
  using T = typename Math<V>::Scalar;

  c10::ScalarType dtype;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return ExpSum<V>::of(slice, team, /*writes_exponentials=*/false);
  }

  template <typename Lanes>
  C10_DEVICE void store(const ExpSum<V>& total, const Lanes& rows) const {
    const auto store_one = [&](const Row& row, T shift, T sum) {
      Dtype::store(row.data[0], 0, dtype, shifted_log(shift, sum));
    };
    rows.scatter(store_one, total.shift, total.sum);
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
