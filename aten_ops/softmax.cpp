#include "aten_ops/softmax.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor softmax(const at::Tensor& self, std::optional<int64_t> dim,
                   std::optional<at::ScalarType> dtype) {
  static const auto op = find_operator<decltype(softmax)>("aten_ops::softmax");
  return op.call(self, dim, dtype);
}

}  // namespace aten_ops
