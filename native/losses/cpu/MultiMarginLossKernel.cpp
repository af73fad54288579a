#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/losses/Hinges.h"
#include "native/losses/cpu/Kernels.h"
#include "native/losses/cpu/ShortRowTotal.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// A part writes the target's gradient as if it were the whole row.
template <typename T>
struct MultiMarginLossBackward : MarginBackward<Vec<T>, T> {
  using V = Vec<T>;
  using State = typename MarginBackward<V, T>::State;

  Margin<DynamicDtype<T>> margin;

  template <typename Slice>
  State reduce(const Slice& slice, ThreadTeam /*team*/, const Lanes<T>& rows) const {
    const Hinges<V> hinges(margin, rows, slice.origin);
    const V slope = rows.gather([&](const Row& row) { return margin.slope(row); });
    return Math<V>::with_flag(margin.is_squared, [&](auto is_squared) {
      // First, as the gradient may be written over the scores.
      const V sum = margin.wants_weight_term() ? hinges.sum(slice, is_squared) : V(0);
      const V own = hinges.sum_of_derivatives(slice, is_squared).neg();
      slice.map([=](V j, V score) {
        return select(hinges.is_target(j), own, hinges.derivative(score, is_squared)) * slope;
      });
      return State{own * slope, sum};
    });
  }

  void correct_split(const State& sums, const Lanes<T>& rows) const {
    rows.scatter([&](const Row& row, T value) { margin.store_target_gradient(row, value); },
                 sums.target_gradient);
  }

  void store(const State& sums, const Lanes<T>& rows) const {
    if (margin.wants_weight_term()) {
      rows.scatter([&](const Row& row, T sum) { margin.store_weight_term(row, sum); }, sums.hinges);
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
  dispatch_opmath(at::toOpMathType(rows.dtypes[kScores]), [&]<typename T>() {
    const auto run = [&](const Rows& work) {
      run_rows("multi_margin_loss", work,
               MultiMarginLoss<Vec<T>, DynamicDtype<T>>{{}, {}, {work, call}});
    };
    if (add_parts && has_short_dense_rows<T>(rows)) {
      add_short_rows<T>(rows, {rows, call}, add_parts);
    } else if (add_parts) {
      run(with_output(rows, static_cast<T*>(add_parts(rows.count()))));
    } else {
      run(rows);
    }
  });
}

void multi_margin_loss_backward(const Rows& rows, const MarginCall& call) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[kScores]), [&]<typename T>() {
    run_rows("multi_margin_loss_backward", rows, MultiMarginLossBackward<T>{{}, {rows, call}});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
