#include "native/alignment/ForcedAlign.h"
#include "native/alignment/LatticeLoss.h"
#include "registration/FirstOrder.h"
#include "registration/OneHot.h"

namespace aten_ops::autograd::for_alignment {
namespace {

using at::Tensor;
using Native = native::LatticeLoss<true>;

struct Limited {
  static constexpr const char* kNames = "ctc_loss and rnnt_loss";
};

struct BackwardFormulas : LastOrder<Limited> {
  static constexpr const char* kOp = "aten_ops::_lattice_backward";
  using Signature = decltype(Native::backward);
};

struct ForwardFormulas : NoForwardMode<Limited> {
  static constexpr const char* kOp = "aten_ops::_lattice_forward";
  static constexpr const char* kNode = "AtenOpsLatticeLossBackward";
  using Signature = decltype(Native::forward);

  static auto save(const auto& results, const Tensor& logits, const Tensor& targets,
                   const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank,
                   bool normalize, bool as_stock, bool /*zero_infinity*/, bool /*per_label*/) {
    const auto& [losses, factors, record, posteriors] = results;
    return std::tuple(factors, record, posteriors, logits, targets, input_lengths, target_lengths,
                      blank, normalize, as_stock);
  }

  static Gradients backward(Wanted /*wanted*/, const Tensor& g, const auto&... saved) {
    return {call<BackwardFormulas>(g, saved...), {}, {}, {}};
  }
};

// Only a call that will be differentiated pays for the posteriors.
Tensor lattice_loss(c10::DispatchKeySet keys, const Tensor& logits, const Tensor& targets,
                    const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank,
                    bool normalize, bool as_stock, bool zero_infinity, bool per_label) {
  const auto with_arguments = [&](const auto& function) {
    return function(logits, targets, input_lengths, target_lengths, blank, normalize, as_stock,
                    zero_infinity, per_label);
  };
  if (is_differentiated(logits)) {
    return std::get<0>(
        with_arguments([](const auto&... all) { return call<ForwardFormulas>(all...); }));
  }
  static const auto op = find_operator<decltype(Native::losses)>("aten_ops::_lattice_loss");
  return with_arguments([&](const auto&... all) { return call_below_autograd(op, keys, all...); });
}

// The scores are entries of the log-probabilities.
struct PathFormulas {
  static constexpr const char* kOp = "aten_ops::_forced_align";
  static constexpr const char* kNode = "AtenOpsForcedAlignBackward";
  using Signature = native::ForcedAlign;
  using Results = std::tuple<Tensor, Tensor>;

  static auto save(const Results& results, const Tensor& log_probs, const auto&... /*rest*/) {
    return std::tuple(std::get<1>(results), log_probs);
  }

  static Gradients backward(Wanted /*wanted*/, const Tensor& g, const Tensor& labels,
                            const Tensor& log_probs) {
    return {g.to(log_probs.scalar_type()).unsqueeze(2).where(one_hot(labels, log_probs, 2), 0),
            {},
            {},
            {}};
  }

  static Tensor jvp(Tangents tangents, const Results& results, const Tensor& log_probs,
                    const auto&... /*rest*/) {
    return tangents[0].where(one_hot(std::get<1>(results), log_probs, 2), 0).sum(2);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  m.impl("_lattice_loss", TORCH_FN(lattice_loss));
  bind<ForwardFormulas>(m);
  bind<BackwardFormulas>(m);
  bind<PathFormulas>(m);
}

}  // namespace aten_ops::autograd::for_alignment
