#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

namespace aten_ops::native {

// The private operators, or with `Computes` false their Meta kernels. Each setting is a tensor if
// that is given, and else the number.
template <bool Computes>
struct Sampling {
  using Tensor = at::Tensor;
  using Optional = std::optional<Tensor>;

  // The log-probabilities, and then the indices.
  static std::tuple<Tensor, Tensor> sample(const Tensor& logits, const Optional& temperatures,
                                           const Optional& top_ks, const Optional& top_ps,
                                           const Optional& min_ps, double temperature,
                                           int64_t top_k, double top_p, double min_p,
                                           const Optional& seeds,
                                           std::optional<at::Generator> generator);

  static Tensor filter(const Tensor& logits, const Optional& temperatures, const Optional& top_ks,
                       const Optional& top_ps, const Optional& min_ps, double temperature,
                       int64_t top_k, double top_p, double min_p, bool scales);

  static Tensor sample_backward(const Tensor& logits, const Optional& temperatures,
                                const Optional& top_ks, const Optional& top_ps,
                                const Optional& min_ps, double temperature, int64_t top_k,
                                double top_p, double min_p, const Tensor& grad,
                                const Tensor& indices);
};

}  // namespace aten_ops::native
