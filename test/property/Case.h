#pragma once

#include <ATen/core/Generator.h>

#include <random>
#include <sstream>

#include "test/support/Bounds.h"
#include "test/support/OpTest.h"

namespace aten_ops::test::property {

// One case of the property test. All that it draws follows from its number.
class Case {
 public:
  Case(int64_t number, at::DeviceType device);

  int64_t number() const { return number_; }
  // That of the first tensor placed.
  at::ScalarType dtype() const { return dtype_; }
  bool is_cuda() const { return device_ == at::kCUDA; }

  // From `least` to `most`, evenly.
  int64_t between(int64_t least, int64_t most);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  at::ScalarType floating_dtype();
  // Floating or complex.
  at::ScalarType inexact_dtype();

  // From 1 to `most`, evenly in the logarithm, and often beside a power of two.
  int64_t size(int64_t most);
  // Sizes whose product is at most `most`.
  Shape shape(int64_t rank, int64_t most);
  // How many terms the reference may take: usually few, and now and then enough for any plan.
  int64_t budget();

  // On the CPU, and in float64 or complex128.
  at::Tensor normal(at::IntArrayRef shape, bool is_complex = false);
  at::Tensor integers(at::IntArrayRef shape, int64_t least, int64_t most);
  // `values` with `special` at one entry, at a share of them, or in a whole slice.
  at::Tensor sprinkle(const at::Tensor& values, double special);

  // `values` on the device, with any strides and offset. Any of the first `expandable` dimensions
  // may repeat its first slice. Notes the tensor under `name`.
  at::Tensor place(const char* name, const at::Tensor& values, at::ScalarType dtype,
                   int64_t expandable = kAnyDimension);
  at::Tensor gradient_for(const at::Tensor& result);

  template <typename... Parts>
  void note(const Parts&... parts) {
    ((notes_ << parts), ...) << "; ";
  }
  std::string notes() const { return notes_.str(); }

 private:
  static constexpr int64_t kAnyDimension = 64;

  int64_t number_;
  at::ScalarType dtype_ = at::ScalarType::Undefined;
  at::DeviceType device_;
  std::mt19937_64 choices_;
  at::Generator values_;
  std::ostringstream notes_;
};

// Throws, which ends the case, unless `verdict` holds.
void require(const char* what, const testing::AssertionResult& verdict);
void require_equal(const char* what, const at::Tensor& actual, const at::Tensor& expected);
void require_gradients(const std::vector<at::Tensor>& actual,
                       const std::array<Expected, 2>& expected);

}  // namespace aten_ops::test::property
