#pragma once

#include "native/chain/Arguments.h"
#include "native/chain/Views.h"

namespace aten_ops::native::chain {

// Where a stage writes a contiguous result, or `parts` that add up to it. finish() completes it.
// An undefined result has no output.
class Result {
 public:
  explicit Result(const at::Tensor& result, int64_t parts = 1);

  Output output(int64_t first_part = 0) const;
  void finish() const;

 private:
  at::Tensor result_;
  at::Tensor parts_;
};

// The same for the gradients that StateGradients writes.
class StateResults {
 public:
  StateResults(const Scores& gradients, const Chains& chains);

  StateGradients outputs() const { return {emissions_.output(), start_.output(), end_.output()}; }
  void finish() const;

 private:
  Result emissions_, start_, end_;
};

// Whether the gradient of the transitions is defined, and has terms. Without terms, it is zeroed.
bool needs_counting(const Scores& gradients, const Chains& chains);

}  // namespace aten_ops::native::chain
