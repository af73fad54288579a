#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/losses/Margin.h"
#include "native/losses/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// The hinges of the lanes' rows, in their part from `origin` on.
template <typename scalar_t>
class Hinges {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;

 public:
  Hinges(const Margin<scalar_t>& margin, const Lanes<T>& lanes, int64_t origin)
      : threshold_(Threshold<V>::below(
            lanes.gather([&](const Row& row) { return margin.score(row, margin.target(row)); }),
            V(margin.high), V(margin.low))),
        // Indices inside a part are exact in T, and those outside it stay outside when they round.
        target_(lanes.gather([&](const Row& row) { return margin.target(row) - origin; })) {
    threshold_.low = threshold_.low & (threshold_.high.abs() < V(kInfinity<T>));
  }

  // Of the slice's classes other than the target, each to the power p.
  template <bool IsSquared, typename Slice>
  V sum(const Slice& slice) const {
    return slice.sum([*this](V j, V score) {
      const V value = hinge(score) & (j != target_);
      return IsSquared ? value * value : value;
    });
  }

  // Writes the gradient, and returns the target's.
  template <bool IsSquared, typename Slice>
  V write_gradient(const Slice& slice, const V& slope) const {
    const auto derivative = [*this](V score) {
      const V value = hinge(score);
      return IsSquared ? value : V::blendv(value, V(1), value > V(0));
    };
    const V sum = slice.sum(
        [=, target = target_](V j, V score) { return derivative(score) & (j != target); });
    slice.map([=, target = target_, own = sum.neg()](V j, V score) {
      return V::blendv(derivative(score), own, j == target) * slope;
    });
    return sum.neg() * slope;
  }

 private:
  // clamp_min keeps NaN.
  V hinge(const V& score) const { return at::vec::clamp_min(threshold_.excess(score), V(0)); }

  Threshold<V> threshold_;
  V target_;
};

template <typename scalar_t>
struct MultiMarginLoss : RowOp<scalar_t, void>, MergeBySum<at::opmath_type<scalar_t>> {
  using T = at::opmath_type<scalar_t>;

  Margin<scalar_t> margin;

  template <typename Slice>
  Vec<T> reduce(const Slice& slice, const Lanes<T>& lanes) const {
    const Hinges hinges(margin, lanes, slice.origin);
    return margin.is_squared ? hinges.template sum<true>(slice) : hinges.template sum<false>(slice);
  }

  void store(const Vec<T>& hinges, const Lanes<T>& lanes) const {
    lanes.scatter(hinges / Vec<T>(static_cast<T>(margin.classes)), [&](const Row& row, T loss) {
      margin.store_loss(row, loss * margin.weight(row));
    });
  }
};

// Only the target's gradient needs the whole row.
template <typename scalar_t>
struct MultiMarginLossBackward : RowOp<scalar_t, scalar_t> {
  static constexpr bool kWritesLate = false;
  using T = at::opmath_type<scalar_t>;
  using State = MarginSums<Vec<T>>;

  Margin<scalar_t> margin;

  template <typename Slice>
  State reduce(const Slice& slice, const Lanes<T>& lanes) const {
    return margin.is_squared ? reduce_for<true>(slice, lanes) : reduce_for<false>(slice, lanes);
  }

  template <bool IsSquared, typename Slice>
  State reduce_for(const Slice& slice, const Lanes<T>& lanes) const {
    const Hinges hinges(margin, lanes, slice.origin);
    const Vec<T> slope = lanes.gather([&](const Row& row) { return margin.slope(row); });
    // First, as the gradient may be written over the scores.
    const Vec<T> sum = margin.wants_weight_term() ? hinges.template sum<IsSquared>(slice) : T(0);
    return {hinges.template write_gradient<IsSquared>(slice, slope), sum};
  }

  template <typename Parts>
  static State merge(const Parts& parts) {
    return {parts.sum([](const State& part) { return part.target_gradient; }),
            parts.sum([](const State& part) { return part.hinges; })};
  }

  void mend(const State& sums, const Lanes<T>& lanes) const {
    lanes.scatter(sums.target_gradient,
                  [&](const Row& row, T value) { margin.store_target_gradient(row, value); });
  }

  void store(const State& sums, const Lanes<T>& lanes) const {
    if (margin.wants_weight_term()) {
      lanes.scatter(sums.hinges,
                    [&](const Row& row, T sum) { margin.store_weight_term(row, sum); });
    }
  }
};

// The same rows, with `output` as a dense result.
template <typename T>
Rows with_output(const Rows& rows, T* output) {
  Rows result = rows;
  result.data[kMarginOutput] = reinterpret_cast<char*>(output);
  result.dtypes[kMarginOutput] = c10::CppTypeToScalarType<T>();
  result.dims[0].strides[kMarginOutput] = sizeof(T);  // samples have no other dimension
  return result;
}

}  // namespace

void multi_margin_loss(const Rows& rows, const MarginCall& call, AddParts add_parts) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    const auto run = [&](const Rows& work) {
      run_rows("multi_margin_loss", work, MultiMarginLoss<scalar_t>{{}, {}, {work, call}});
    };
    if (add_parts) {
      run(with_output(rows, static_cast<at::opmath_type<scalar_t>*>(add_parts(rows.count()))));
    } else {
      run(rows);
    }
  });
}

void multi_margin_loss_backward(const Rows& rows, const MarginCall& call) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    run_rows("multi_margin_loss_backward", rows,
             MultiMarginLossBackward<scalar_t>{{}, {rows, call}});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
