#pragma once

#include <ATen/core/Tensor.h>

// softmax and, with IsLog, log_softmax. Each _meta function checks the arguments and allocates
// the result.
namespace aten_ops::native {

template <bool IsLog>
struct Softmax {
  static constexpr const char* kOp = IsLog ? "aten_ops::log_softmax" : "aten_ops::softmax";
  static constexpr const char* kBackwardOp =
      IsLog ? "aten_ops::_log_softmax_backward" : "aten_ops::_softmax_backward";

  static at::Tensor forward_meta(const at::Tensor& self, std::optional<int64_t> dim,
                                 std::optional<at::ScalarType> dtype);
  static at::Tensor forward(const at::Tensor& self, std::optional<int64_t> dim,
                            std::optional<at::ScalarType> dtype);

  static at::Tensor backward_meta(const at::Tensor& grad, const at::Tensor& output,
                                  std::optional<int64_t> dim, at::ScalarType input_dtype);
  static at::Tensor backward(const at::Tensor& grad, const at::Tensor& output,
                             std::optional<int64_t> dim, at::ScalarType input_dtype);
};

extern template struct Softmax<false>;
extern template struct Softmax<true>;

}  // namespace aten_ops::native
