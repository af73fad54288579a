#include "native/exp/Survey.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include "dispatch/ExpStubs.h"
#include "native/exp/Rescaling.h"

namespace aten_ops::native {
namespace {

at::Tensor one_norms(const at::Tensor& matrices) {
  return matrices.abs().sum(-2).amax(-1);
}

// Of a matrix whose norm has overflowed, which it may have with finite entries.
double huge_norm(const at::Tensor& matrix) {
  constexpr double kFactor = 0x1p24;
  const auto norm = one_norms(matrix / kFactor).item<double>();
  return std::isfinite(norm) ? std::min(norm * kFactor, kLargest<double>) : kNaN<double>;
}

}  // namespace

std::vector<Survey> survey(const at::Tensor& powers) {
  const at::Tensor values = powers.select(1, 0);
  const int64_t side = powers.size(-1);
  const bool is_dual = powers.size(1) == 2;
  const at::ScalarType real_type = c10::toRealValueType(powers.scalar_type());
  const at::Tensor patterns = at::empty({powers.size(2), side}, powers.options().dtype(real_type));
  at::native::aten_ops_line_patterns_stub(powers.device().type(), patterns, values[0]);
  std::vector columns{patterns, one_norms(values).t()};
  if (is_dual) {
    columns.push_back(one_norms(powers[0][1]).unsqueeze(1));
  }
  const at::Tensor facts = at::cat(columns, 1).cpu().to(at::kDouble);

  std::vector<Survey> surveys(facts.size(0));
  for (int64_t i = 0; i < facts.size(0); ++i) {
    const double* fact = facts.const_data_ptr<double>() + i * facts.size(1);
    auto& [pattern, norms] = surveys[i];
    for (int64_t line = 0; line < side; ++line) {
      pattern |= static_cast<int>(fact[line]);
    }
    std::copy_n(fact + side, powers.size(0), norms.begin());
    if (std::isinf(norms[0])) {
      norms[0] = huge_norm(values[0][i]);
    }
    if (!is_metzler(pattern) || !(norms[0] > kLeastNormToConserve)) {
      pattern |= kLeaks;
    }
    const double huge = real_type == at::kFloat ? kHugeDirection<float> : kHugeDirection<double>;
    if (is_dual && fact[facts.size(1) - 1] > huge) {
      pattern |= kHasHugeDirection;
    }
  }
  return surveys;
}

}  // namespace aten_ops::native
