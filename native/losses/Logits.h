#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "native/core/Elements.h"
#include "native/core/IntMath.h"
#include "native/core/Math.h"
#include "native/core/Rows.h"
#include "native/core/Targets.h"
#include "native/losses/Drops.h"

// The operands of the kernels behind cross_entropy and token_log_probs, on either device.
namespace aten_ops::native {

// A row's result is its loss, or its target's log-probability. The target is an index for each row,
// or a probability for each logit.
enum LogitOperand : uint8_t { kLogitOutput, kLogits, kLogitTarget, kRecord, kResultGrad };

// What forward keeps of a row for backward, in planes of a number a row. The plain loss needs only
// the first two.
enum RecordPlane : uint8_t {
  kTop,             // the largest logit
  kExcess,          // the sum of exp(-drop), less 1; NaN if the row is no distribution
  kMeanDrop,        // for the entropy
  kMass = 2,        // of uneven shares: their sum
  kTargetDrop,      // with even shares
  kOthersMass = 3,  // of uneven shares: the sum of those below the top
};

// Pointers are to contiguous numbers of the compute type, and may be null.
struct LogitsCall {
  bool is_loss;  // cross_entropy, and not token_log_probs
  int64_t ignore_index;
  double smoothing = 0;
  double z_loss = 0;
  double temperature = 1;
  std::optional<double> softcap;
  const void* weights = nullptr;

  int64_t rows = 0;
  const void* record = nullptr;
  // Forward writes a number a row to these, and backward reads the last two's gradients there.
  void* counts = nullptr;  // what the row adds to a mean's divisor
  void* entropy = nullptr;
  void* logsumexp = nullptr;
  const void* divisor = nullptr;  // of the results' gradients
};

// A row's loss is its own share times -log p[target], plus each class's share times -log p[class].
// Those shares come from smoothing and from probabilities. They are even if all are the same.
inline bool has_uneven_shares(bool has_probabilities, bool has_weights, double smoothing) {
  return has_probabilities || (has_weights && smoothing > 0);
}

// `Dtype` is StaticDtype or DynamicDtype, for the logits.
template <typename Dtype>
struct Logits {
  using T = at::opmath_type<typename Dtype::Scalar>;
  static constexpr int64_t kNoTarget = -1;

  LogitsCall call;
  Scaling<T> scaling;
  int64_t classes;
  PerOperand<int64_t> steps;
  PerOperand<c10::ScalarType> dtypes;
  bool has_probabilities;
  bool is_uneven;
  bool has_long_record;
  T smoothing;
  T kept;        // 1 - smoothing
  T even_share;  // smoothing / classes
  T z_loss;

  Logits(const Rows& rows, const LogitsCall& given)
      : call(given),
        scaling(given.temperature, given.softcap),
        classes(rows.length),
        steps(rows.steps),
        dtypes(rows.dtypes),
        has_probabilities(c10::isFloatingType(rows.dtypes[kLogitTarget])),
        is_uneven(has_uneven_shares(has_probabilities, given.weights != nullptr, given.smoothing)),
        has_long_record(!given.is_loss || is_bulky()),
        smoothing(static_cast<T>(given.smoothing)),
        kept(static_cast<T>(1 - given.smoothing)),
        even_share(static_cast<T>(given.smoothing / static_cast<double>(classes))),
        z_loss(static_cast<T>(given.z_loss)) {}

  // Whether it takes the kernels that can do everything.
  bool is_bulky() const { return is_uneven || scaling.is_capped; }

  // kNoTarget if it is ignored, or is probabilities.
  C10_DEVICE int64_t target(const Row& row) const {
    if (has_probabilities) {
      return kNoTarget;
    }
    const int64_t index = row.load_index(kLogitTarget, dtypes[kLogitTarget]);
    if (index == call.ignore_index) {
      return kNoTarget;
    }
    assert_target(index, classes,
                  call.is_loss ? "aten_ops::cross_entropy: target is out of range"
                               : "aten_ops::token_log_probs: index is out of range");
    return index;
  }

  C10_DEVICE bool has_result(const Row& row) const {
    return has_probabilities || target(row) != kNoTarget;
  }

  C10_DEVICE T logit(const Row& row, int64_t index) const {
    return Dtype::load(row.data[kLogits], index * steps[kLogits], dtypes[kLogits]);
  }

  C10_DEVICE const T* weights() const { return static_cast<const T*>(call.weights); }

  C10_DEVICE T weight(int64_t target) const {
    return target == kNoTarget ? T(0) : weights() == nullptr ? T(1) : weights()[target];
  }

  C10_DEVICE T& record(const Row& row, RecordPlane plane) const {
    return row.operand<T>(kRecord)[plane * call.rows];
  }

  // The row's number in one of the call's arrays.
  C10_DEVICE T& in(void* array, const Row& row) const {
    return static_cast<T*>(
        array)[row.operand<const T>(kRecord) - static_cast<const T*>(call.record)];
  }
};

// Uneven shares, for a slice's indices from `origin` on. On the CPU, probabilities are the slice's
// second input. The GPU's slices hold one dtype, so there each is loaded as it is needed.
template <typename V, typename Dtype>
class UnevenShares {
  using M = Math<V>;
  using T = typename M::Scalar;
  using Narrow = typename Dtype::Scalar;

 public:
  template <typename Lanes>
  C10_DEVICE UnevenShares(const Logits<Dtype>& logits, [[maybe_unused]] const Lanes& rows,
                          int64_t origin)
      : weights_(logits.weights() == nullptr ? nullptr : logits.weights() + origin),
        step_(logits.steps[kLogitTarget]),
        last_(static_cast<int>(std::min<int64_t>(logits.classes - 1 - origin, INT32_MAX))),
        kept_(logits.kept),
        even_share_(logits.even_share) {
    if constexpr (std::is_same_v<Lanes, Row>) {
      if (logits.dtypes[kLogitTarget] == c10::CppTypeToScalarType<T>::value) {
        wide_ = rows.template operand<const T>(kLogitTarget) + origin * step_;
      } else if (logits.has_probabilities) {
        narrow_ = rows.template operand<const Narrow>(kLogitTarget) + origin * step_;
      }
    }
  }

  C10_DEVICE V operator()(const typename M::Index& j, const V& probability) const {
    const V share = M::fma(probability, V(kept_), V(even_share_));
    return share * (weights_ == nullptr ? V(1) : M::look_up(weights_, held(j)));
  }

  C10_DEVICE V operator()(const typename M::Index& j) const {
    V probability(0);
    if constexpr (std::is_same_v<V, T>) {
      const int64_t offset = held(j) * step_;
      probability = wide_ == nullptr ? T(0) : wide_[offset];
      if constexpr (!std::is_same_v<Narrow, T>) {
        probability +=
            static_cast<T>(narrow_ == nullptr ? Narrow(0, Narrow::from_bits()) : narrow_[offset]);
      }
    }
    return (*this)(j, probability);
  }

 private:
  // A slice of the GPU may take a few terms past the row's end, and discards them.
  C10_DEVICE auto held(const typename M::Index& j) const {
    if constexpr (std::is_same_v<V, T>) {
      return j < last_ ? j : last_;
    } else {
      return j;
    }
  }

  const T* weights_;
  const T* wide_ = nullptr;
  const Narrow* narrow_ = nullptr;
  int64_t step_;
  int last_;
  T kept_;
  T even_share_;
};

}  // namespace aten_ops::native
