#pragma once

#include <cmath>

#include "native/alignment/LossCall.h"
#include "native/core/Elements.h"
#include "native/core/ExpSum.h"

// The two passes of the losses over all logits, for both devices. See core/RowOp.h.
namespace aten_ops::native::alignment {

// Its operands are the tags and the logits. A row's node follows from the address of its tag.
template <typename V, typename Dtype>
struct MeasureNodes : RowOp<typename Dtype::Scalar, void>, MergeExpSums<V> {
  using T = typename Math<V>::Scalar;
  static constexpr bool kIsBulky = true;

  MeasureNodes(const Rows& rows, const LossCall& call)
      : tags_(call.tags),
        record_(static_cast<T*>(call.record)),
        dtype_(rows.dtypes[1]),
        step_(rows.steps[1]),
        blank_(call.all.blank),
        is_transducer_(call.all.is_transducer) {}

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
  static C10_DEVICE int label(const Row& row) { return *row.operand<const int>(0); }

  C10_DEVICE void keep(const Row& row, T top, T log_sum, T of_blank, T of_label) const {
    T* const record =
        record_ + (row.operand<const int>(0) - tags_) * fields_per_node(is_transducer_);
    record[kTop] = top;
    record[kLogSum] = log_sum;
    if (is_transducer_) {
      record[kBlank] = of_blank;
      record[kLabel] = of_label;
    }
  }

  const int* tags_;
  T* record_;
  c10::ScalarType dtype_;
  int64_t step_;
  int blank_;
  bool is_transducer_;
};

// The softmax times the posterior of its node, less those of the node's moves. Only the GPU looks
// up CTC's here, and the CPU leaves them to ScatterGradient. Its operands are the gradient, the
// logits and the tags.
template <typename V, typename Dtype>
struct NodeGradient : RowMap<V, typename Dtype::Scalar, 1, 1> {
  using M = Math<V>;
  using T = typename M::Scalar;
  static constexpr bool kIsBulky = true;

  NodeGradient(const Rows& /*rows*/, const LossCall& call) : call_(call) {}

  C10_DEVICE bool reads(const Row& row) const { return factors_of(row)[kWhole] != 0; }

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& /*team*/, const Lanes& rows) const {
    const auto labelled = rows.gather_indexed([&](const Row& row) {
      return std::pair(factors_of(row), *row.operand<const int>(2) - slice.origin);
    });
    const auto write = [&, row = labelled.first](const auto& posterior) {
      slice.map([=](auto j, V x) {
        const V probability = M::gradual_exp((x - row[kTop]) - row[kLogSum]);
        return M::keep_if(row[kWhole] != V(0),
                          [&] { return probability * row[kWhole] - posterior(j); });
      });
    };
#ifdef __CUDA_ARCH__
    if (call_.all.masks != nullptr) {
      write(
          group_posteriors(node_of(rows), labelled.first[kWhole], static_cast<int>(slice.origin)));
      return V(0);
    }
#endif
    const typename M::Index blank(static_cast<int>(call_.all.blank - slice.origin));
    write([=, row = labelled.first, label = labelled.second](auto j) {
      return M::select(j == blank, row[kBlank],
                       M::keep_if(j == label, [&] { return row[kLabel]; }));
    });
    return V(0);
  }

 private:
  static constexpr int kWhole = kLabel + 1;

  C10_DEVICE int64_t node_of(const Row& row) const {
    return row.operand<const int>(2) - call_.tags;
  }

  // The record with its posteriors scaled, and then their sum.
  C10_DEVICE std::array<T, kWhole + 1> factors_of(const Row& row) const {
    const bool is_transducer = call_.all.is_transducer;
    const T* const record =
        static_cast<const T*>(call_.record) + node_of(row) * fields_per_node(is_transducer);
    const T scale = static_cast<const T*>(call_.scales)[node_of(row)];
    const bool has_moves = is_transducer && scale != 0;
    const T blank = has_moves ? scale * record[kBlank] : 0;
    const T label = has_moves ? scale * record[kLabel] : 0;
    return {record[kTop], record[kLogSum], blank, label, has_moves ? blank + label : scale};
  }

#ifdef __CUDA_ARCH__
  // Gives the scaled posterior of class origin + j. A scale of NaN has no posteriors.
  C10_DEVICE auto group_posteriors(int64_t node, T scale, int origin) const {
    const Lattices& all = call_.all;
    const int64_t t = node / all.count;
    const int64_t b = node - t * all.count;
    const GroupMask* const masks = all.masks + b * all.masks_per_sequence();
    const T* const posteriors = call_.posteriors_of<T>(b, all.each[b], t);
    const unsigned usable = std::isnan(scale) ? 0 : 1;
    // A slice also maps the places past its row's end, and drops the results.
    const auto last = static_cast<unsigned>(all.classes - 1);
    return [=](int j) {
      const unsigned label = std::min(static_cast<unsigned>(origin + j), last);
      const GroupMask mask = masks[label / GroupMask::kClasses];
      const unsigned bit = usable << label % GroupMask::kClasses;
      return (mask.bits & bit) != 0
                 ? scale * posteriors[mask.before + __popc(mask.bits & (bit - 1))]
                 : 0;
    };
  }
#endif

  LossCall call_;
};

}  // namespace aten_ops::native::alignment
