#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor softmax_meta(const at::Tensor& self, std::optional<int64_t> dim,
                        std::optional<at::ScalarType> dtype);

at::Tensor softmax(const at::Tensor& self, std::optional<int64_t> dim,
                   std::optional<at::ScalarType> dtype);

}  // namespace aten_ops::native
