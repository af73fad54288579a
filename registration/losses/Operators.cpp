#include "native/losses/MultiMarginLoss.h"
#include "registration/Define.h"
#include "registration/losses/BatchedForms.h"

namespace aten_ops {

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
}

}  // namespace aten_ops
