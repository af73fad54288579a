#include "native/chain/Results.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include "native/core/SumOfParts.h"

namespace aten_ops::native::chain {
namespace {

// One row that all sequences share is the sum of theirs.
Result per_sequence(const at::Tensor& gradient, const Chains& chains) {
  const bool is_shared = gradient.defined() && gradient.numel() == chains.states;
  return Result(gradient, is_shared ? chains.sequences : 1);
}

}  // namespace

Result::Result(const at::Tensor& result, int64_t parts) : result_(result), parts_(result) {
  if (result.defined() && (parts != 1 || c10::isReducedFloatingType(result.scalar_type()))) {
    parts_ = at::empty({parts, result.numel()},
                       result.options().dtype(at::toOpMathType(result.scalar_type())));
  }
}

Output Result::output(int64_t first_part) const {
  if (!parts_.defined()) {
    return {};
  }
  const int64_t skipped = first_part * result_.numel() * parts_.element_size();
  return {static_cast<char*>(parts_.mutable_data_ptr()) + skipped,
          parts_.scalar_type() == at::kDouble};
}

void Result::finish() const {
  if (parts_.is_same(result_)) {
    return;
  }
  if (parts_.numel() == 0) {
    result_.zero_();
  } else if (parts_.size(0) == 1) {
    result_.copy_(parts_.view_as(result_));
  } else {
    add_up(result_.view(-1), parts_, 1);
  }
}

StateResults::StateResults(const Scores& gradients, const Chains& chains)
    : emissions_(gradients[kEmissions]),
      start_(per_sequence(gradients[kStart], chains)),
      end_(per_sequence(gradients[kEnd], chains)) {}

void StateResults::finish() const {
  emissions_.finish();
  start_.finish();
  end_.finish();
}

bool needs_counting(const Scores& gradients, const Chains& chains) {
  const at::Tensor& gradient = gradients[kTransitions];
  const bool has_terms = chains.sequences > 0 && chains.steps > 1 && chains.states > 0;
  if (gradient.defined() && !has_terms) {
    gradient.zero_();
  }
  return gradient.defined() && has_terms;
}

}  // namespace aten_ops::native::chain
