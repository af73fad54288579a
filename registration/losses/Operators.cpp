#include "native/losses/CrossEntropy.h"
#include "native/losses/MultiMarginLoss.h"
#include "native/losses/TokenLogProbs.h"
#include "native/losses/linear/LinearLogits.h"
#include "registration/Define.h"
#include "registration/losses/BatchedForms.h"
#include "registration/losses/Composites.h"

namespace aten_ops {
namespace {

// The logits come first, and stay as they are. So do weights and probabilities of their dtype.
void raise_what_differs_from_logits(std::span<c10::IValue> arguments) {
  const at::ScalarType dtype = arguments[0].toTensor().scalar_type();
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().scalar_type() != dtype) {
      raise_16_bit_to_float32({&argument, 1});
    }
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  const Definition multi_margin_loss = define(
      m,
      "multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, Tensor? "
      "weight=None, str reduction=\"mean\") -> Tensor",
      native::multi_margin_loss, native::multi_margin_loss_meta, {.cast = raise_16_bit_to_float32});
  define_batched_form(m, multi_margin_loss, batched::multi_margin_loss);

  const Definition multi_margin_loss_backward =
      define(m,
             "_multi_margin_loss_backward(Tensor grad, Tensor self, Tensor target, int p, float "
             "margin, Tensor? weight, SymInt divisor, bool[2] wanted) -> (Tensor, Tensor)",
             native::multi_margin_loss_backward, native::multi_margin_loss_backward_meta);
  define_batched_form(m, multi_margin_loss_backward, batched::multi_margin_loss_backward);

  define_composite(m,
                   "cross_entropy(Tensor self, Tensor target, Tensor? weight=None, *, int "
                   "ignore_index=-100, str reduction=\"mean\", float label_smoothing=0.0, float "
                   "z_loss=0.0, float? softcap=None) -> Tensor",
                   composite::cross_entropy);
  const Definition cross_entropy = define(
      m,
      "_cross_entropy(Tensor self, Tensor target, Tensor? weight, int ignore_index, str reduction, "
      "float label_smoothing, float z_loss, float? softcap) -> (Tensor, Tensor, Tensor)",
      native::cross_entropy, native::cross_entropy_meta, {.cast = raise_what_differs_from_logits});
  define_batched_form(m, cross_entropy, batched::cross_entropy);

  const Definition cross_entropy_backward = define(
      m,
      "_cross_entropy_backward(Tensor grad, Tensor? divisor, Tensor record, Tensor self, Tensor "
      "target, Tensor? weight, int ignore_index, float label_smoothing, float z_loss, float? "
      "softcap) -> Tensor",
      native::cross_entropy_backward, native::cross_entropy_backward_meta);
  define_batched_form(m, cross_entropy_backward, batched::cross_entropy_backward);

  define_composite(m,
                   "token_log_probs(Tensor self, Tensor index, *, int ignore_index=-100, float "
                   "temperature=1.0, float? softcap=None) -> (Tensor log_probs, Tensor entropy, "
                   "Tensor logsumexp)",
                   composite::token_log_probs);
  define(m,
         "_token_log_probs(Tensor self, Tensor index, int ignore_index, float temperature, float? "
         "softcap) -> (Tensor, Tensor, Tensor, Tensor)",
         native::token_log_probs, native::token_log_probs_meta);
  define(m,
         "_token_log_probs_backward(Tensor? grad_log_probs, Tensor? grad_entropy, Tensor? "
         "grad_logsumexp, Tensor record, Tensor self, Tensor index, int ignore_index, float "
         "temperature, float? softcap) -> Tensor",
         native::token_log_probs_backward, native::token_log_probs_backward_meta);

  define_composite(m,
                   "linear_cross_entropy(Tensor input, Tensor linear_weight, Tensor target, *, "
                   "Tensor? linear_bias=None, Tensor? weight=None, int ignore_index=-100, str "
                   "reduction=\"mean\", float label_smoothing=0.0, float z_loss=0.0, float "
                   "temperature=1.0, float? softcap=None, int? workspace=None) -> Tensor",
                   composite::linear_cross_entropy);
  define_composite(
      m,
      "linear_token_log_probs(Tensor input, Tensor linear_weight, Tensor index, *, Tensor? "
      "linear_bias=None, int ignore_index=-100, float temperature=1.0, float? softcap=None, int? "
      "workspace=None) -> (Tensor log_probs, Tensor entropy, Tensor logsumexp)",
      composite::linear_token_log_probs);
  const std::string linear_arguments =
      "Tensor input, Tensor weight, Tensor? bias, Tensor index, Tensor? shares, int ignore_index, "
      "float temperature, float? softcap, bool is_loss, int? workspace, ";
  const Definition linear_logits =
      define(m,
             "_linear_logits(" + linear_arguments +
                 "SymInt? kept) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
             native::linear_logits, native::linear_logits_meta);
  define_batched_form(m, linear_logits, batched::one_by_one);
  const Definition linear_logits_backward =
      define(m,
             "_linear_logits_backward(Tensor? grad_log_probs, Tensor? grad_entropy, Tensor? "
             "grad_logsumexp, Tensor? grad_smoothing, Tensor record, Tensor kept, " +
                 linear_arguments + "bool[3] wanted) -> (Tensor, Tensor, Tensor)",
             native::linear_logits_backward, native::linear_logits_backward_meta);
  define_batched_form(m, linear_logits_backward, batched::one_by_one);
}

}  // namespace aten_ops
