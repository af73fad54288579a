#pragma once

#include <cmath>

#include "native/alignment/LossCall.h"
#include "native/core/Elements.h"
#include "native/core/ExpSum.h"

// The two passes of the losses over all logits, for both devices. See core/RowOp.h.
namespace aten_ops::native::alignment {

// Its operands are the record's first field, the logits and the tags of TagNodes.
template <typename V, typename Dtype>
struct MeasureNodes : RowOp<typename Dtype::Scalar, void, 1, 1>, MergeExpSums<V> {
  using T = typename Math<V>::Scalar;
  static constexpr bool kIsBulky = true;

  MeasureNodes(const Rows& rows, const Lattices& all)
      : dtype_(rows.dtypes[1]),
        step_(rows.steps[1]),
        blank_(all.blank),
        is_transducer_(all.is_transducer) {}

  C10_DEVICE bool reads(const Row& row) const { return label(row) != kPadding; }

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE ExpSum<V> reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return ExpSum<V>::for_log(slice, team);
  }

  template <typename Lanes>
  C10_DEVICE void store(const ExpSum<V>& total, const Lanes& rows) const {
    const auto store_one = [&](const Row& row, T top, T excess) {
      const bool is_node = reads(row);
      const auto logit = [&](int index) {
        return is_transducer_ && is_node ? Dtype::load(row.data[1], index * step_, dtype_) : 0;
      };
      // Not fast_log1p: its errors would add up over the frames.
      keep(row, is_node ? top : 0, std::log1p(is_node ? excess : 0), logit(blank_),
           logit(label(row)));
    };
    const auto is_distribution = (total.sum > V(0)) & (total.sum < V(kInfinity<T>));
    rows.scatter(store_one, total.shift,
                 Math<V>::select(is_distribution, total.excess(), V(kNaN<T>)));
  }

  C10_DEVICE void store_unread(const Row& row) const { keep(row, 0, 0, 0, 0); }

 private:
  static C10_DEVICE int label(const Row& row) { return *row.operand<const int>(2); }

  C10_DEVICE void keep(const Row& row, T top, T log_sum, T of_blank, T of_label) const {
    T* const record = row.operand<T>(0);
    record[kTop] = top;
    record[kLogSum] = log_sum;
    if (is_transducer_) {
      record[kBlank] = of_blank;
      record[kLabel] = of_label;
    }
  }

  c10::ScalarType dtype_;
  int64_t step_;
  int blank_;
  bool is_transducer_;
};

// The softmax times the posterior of its node, less those of a transducer's two moves. CTC's are
// left to ScatterGradient. Its operands are the gradient, the logits, the record's first field, and
// the tags and scales of TagNodes.
template <typename V, typename Dtype>
struct NodeGradient : RowMap<V, typename Dtype::Scalar, 1, 3> {
  using M = Math<V>;
  using T = typename M::Scalar;
  static constexpr bool kIsBulky = true;

  NodeGradient(const Rows& /*rows*/, const Lattices& all)
      : blank_(all.blank), is_transducer_(all.is_transducer) {}

  C10_DEVICE bool reads(const Row& row) const { return factors_of(row)[kWhole] != 0; }

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& /*team*/, const Lanes& rows) const {
    const auto labelled = rows.gather_indexed([&](const Row& row) {
      return std::pair(factors_of(row), *row.operand<const int>(3) - slice.origin);
    });
    const typename M::Index blank(static_cast<int>(blank_ - slice.origin));
    slice.map([=, row = labelled.first, label = labelled.second](auto j, V x) {
      const V own =
          M::select(j == blank, row[kBlank], M::keep_if(j == label, [&] { return row[kLabel]; }));
      const V probability = M::gradual_exp((x - row[kTop]) - row[kLogSum]);
      return M::keep_if(row[kWhole] != V(0), [&] { return probability * row[kWhole] - own; });
    });
    return V(0);
  }

 private:
  static constexpr int kWhole = kLabel + 1;

  // The record with its posteriors scaled, and then their sum.
  C10_DEVICE std::array<T, kWhole + 1> factors_of(const Row& row) const {
    const T* const record = row.operand<const T>(2);
    const T scale = *row.operand<const T>(4);
    const bool has_moves = is_transducer_ && scale != 0;
    const T blank = has_moves ? scale * record[kBlank] : 0;
    const T label = has_moves ? scale * record[kLabel] : 0;
    return {record[kTop], record[kLogSum], blank, label, has_moves ? blank + label : scale};
  }

  int blank_;
  bool is_transducer_;
};

}  // namespace aten_ops::native::alignment
