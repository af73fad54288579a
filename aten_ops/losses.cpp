#include "aten_ops/losses.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                             double margin, const std::optional<at::Tensor>& weight,
                             std::string_view reduction) {
  static const auto op = find_operator<decltype(multi_margin_loss)>("aten_ops::multi_margin_loss");
  return op.call(self, target, p, margin, weight, reduction);
}

}  // namespace aten_ops
