#include "test/property/Case.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "test/support/Inputs.h"

namespace aten_ops::test::property {
namespace {

// std::shuffle differs between standard libraries.
void shuffle(Case& c, Shape& values) {
  for (int64_t i = 1; i < std::ssize(values); ++i) {
    std::swap(values[i], values[c.between(0, i)]);
  }
}

}  // namespace

Case::Case(int64_t number, at::DeviceType device)
    : number_(number),
      device_(device),
      choices_(number),
      values_(at::detail::createCPUGenerator(number)) {}

int64_t Case::between(int64_t least, int64_t most) {
  return least + static_cast<int64_t>(choices_() % static_cast<uint64_t>(most - least + 1));
}

at::ScalarType Case::floating_dtype() {
  return one_of({at::kFloat, at::kFloat, at::kDouble, at::kHalf, at::kBFloat16});
}

at::ScalarType Case::inexact_dtype() {
  return one_in(4) ? one_of({at::kComplexFloat, at::kComplexDouble}) : floating_dtype();
}

int64_t Case::size(int64_t most) {
  most = std::max<int64_t>(most, 1);
  constexpr int64_t kSteps = 1 << 20;
  auto size = static_cast<int64_t>(
      std::pow(static_cast<double>(most + 1), static_cast<double>(between(0, kSteps)) / kSteps));
  if (one_in(2)) {
    size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))) + one_of({-1, 0, 0, 1});
  }
  return std::clamp<int64_t>(size, 1, most);
}

Shape Case::shape(int64_t rank, int64_t most) {
  Shape sizes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    // The last size often takes most of what is left, or few tensors would be large.
    const bool takes_the_rest = dim == rank - 1 && one_in(2);
    sizes.push_back(takes_the_rest ? between(most / 2 + 1, std::max<int64_t>(most, 1))
                                   : size(most));
    most /= sizes.back();
  }
  shuffle(*this, sizes);
  return sizes;
}

int64_t Case::budget() {
  return one_in(12) ? 150000 : one_in(3) ? 16000 : 1500;
}

at::Tensor Case::normal(at::IntArrayRef shape, bool is_complex) {
  return at::randn(shape, values_, is_complex ? at::kComplexDouble : at::kDouble);
}

at::Tensor Case::integers(at::IntArrayRef shape, int64_t least, int64_t most) {
  return at::randint(least, most + 1, shape, values_, at::kLong);
}

at::Tensor Case::sprinkle(const at::Tensor& values, double special) {
  if (values.numel() == 0) {
    return values;
  }
  note("with ", special);
  at::Tensor result = values.clone(at::MemoryFormat::Contiguous);
  const int64_t last = result.numel() - 1;
  if (one_in(3) || result.dim() == 0) {
    result.view(-1)[one_of({int64_t{0}, last, between(0, last)})] = special;
  } else if (one_in(2)) {
    const int64_t percent = one_of({2, 30, 90});
    result.masked_fill_(integers(result.sizes(), 1, 100) <= percent, special);
  } else {
    const int64_t dim = between(0, result.dim() - 1);
    result.select(dim, between(0, result.size(dim) - 1)) = special;
  }
  return result;
}

at::Tensor Case::place(const char* name, const at::Tensor& values, at::ScalarType dtype,
                       int64_t expandable) {
  dtype_ = dtype_ == at::ScalarType::Undefined ? dtype : dtype_;
  at::Tensor stored = values;
  for (int64_t dim = 0; dim < std::min(values.dim(), expandable); ++dim) {
    stored = one_in(25) ? stored.slice(dim, 0, 1) : stored;
  }
  Shape order(stored.dim());
  std::iota(order.rbegin(), order.rend(), 0);
  const bool is_plain = one_in(2);
  if (!is_plain && one_in(2)) {
    shuffle(*this, order);
  }
  Shape strides(stored.dim());
  int64_t step = !is_plain && one_in(5) ? between(2, 3) : 1;
  for (const int64_t dim : order) {
    strides[dim] = step;
    step = step * std::max<int64_t>(stored.size(dim), 1) + (is_plain ? 0 : one_of({0, 0, 1, 3, 8}));
  }
  const int64_t offset = one_in(3) ? between(1, 8) : 0;
  at::Tensor placed = lay_out(stored.to(dtype).to(device_), strides, offset).expand(values.sizes());
  note(name, ": ", dtype, ", ", describe(placed));
  return placed;
}

at::Tensor Case::gradient_for(const at::Tensor& result) {
  return place("grad", normal(result.sizes(), result.is_complex()), result.scalar_type());
}

void require(const char* what, const testing::AssertionResult& verdict) {
  if (!verdict) {
    throw std::runtime_error(c10::str(what, ": ", verdict.message()));
  }
}

void require_equal(const char* what, const at::Tensor& actual, const at::Tensor& expected) {
  const bool is_equal = actual.is_contiguous() && actual.scalar_type() == expected.scalar_type() &&
                        actual.cpu().equal(expected);
  require(what, testing::AssertionResult(is_equal) << "differs from the reference");
}

void require_gradients(const std::vector<at::Tensor>& actual,
                       const std::array<Expected, 2>& expected) {
  require("first gradient", matches(actual[0], expected[0]));
  require("second gradient", matches(actual[1], expected[1]));
}

}  // namespace aten_ops::test::property
