#pragma once

#include "test/support/Bounds.h"

namespace aten_ops::test {

// Each setting has a value for each row.
struct SamplingSettings {
  at::Tensor temperature, top_k, top_p, min_p;
};

namespace reference {

// Whether the bool `kept` holds, in each row, the first tokens by a stable sort, and as many as the
// settings keep, up to the bound at the edge.
testing::AssertionResult is_kept_set(const at::Tensor& kept, const at::Tensor& logits,
                                     const SamplingSettings& settings);

// Of each token among those that are kept. A row with NaN or no kept token is NaN.
at::Tensor log_probabilities(const at::Tensor& kept, const at::Tensor& logits,
                             const at::Tensor& temperature);

// Pearson's statistic, in standard deviations above its mean. Tokens that are expected fewer than
// ten times count as one. It is infinite if a token of probability 0 was drawn.
double chi_square_excess(const at::Tensor& indices, const at::Tensor& probabilities);

}  // namespace reference
}  // namespace aten_ops::test
