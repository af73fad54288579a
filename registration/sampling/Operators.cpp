#include <ATen/TensorSubclassLikeUtils.h>

#include "dispatch/Operator.h"
#include "native/sampling/Sampling.h"
#include "registration/Seeds.h"

namespace aten_ops {
namespace {

using Run = native::Sampling<true>;
using Meta = native::Sampling<false>;
using Optional = std::optional<at::Tensor>;
using Draws = std::tuple<at::Tensor, at::Tensor>;

// Where something traces or transforms the call, it must see the draw of the seeds.
bool is_watched(const at::Tensor& logits) {
  return at::isTensorSubclassLike(logits) ||
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchVmapMode);
}

template <typename... Settings>
Draws draw(const at::Tensor& logits, Optional seeds, std::optional<at::Generator> generator,
           const Settings&... settings) {
  static const auto op = find_operator<decltype(Run::sample)>("aten_ops::_sample");
  if (!(seeds && seeds->defined()) && logits.dim() > 0 && is_watched(logits)) {
    seeds = seeds_beside(logits, logits.sym_sizes().slice(0, logits.dim() - 1),
                         std::exchange(generator, std::nullopt));
  }
  auto [log_probs, indices] = op.call(logits, settings..., seeds, generator);
  return {std::move(indices), std::move(log_probs)};
}

template <typename... Settings>
at::Tensor filter(const at::Tensor& logits, const Settings&... settings) {
  static const auto op = find_operator<decltype(Run::filter)>("aten_ops::_filter_logits");
  return op.call(logits, settings..., /*scales=*/true);
}

Draws draw_by_numbers(const at::Tensor& logits, double temperature, int64_t top_k, double top_p,
                      double min_p, const Optional& seeds, std::optional<at::Generator> generator) {
  const Optional none;
  return draw(logits, seeds, std::move(generator), none, none, none, none, temperature, top_k,
              top_p, min_p);
}

Draws draw_by_tensors(const at::Tensor& logits, const Optional& temperature, const Optional& top_k,
                      const Optional& top_p, const Optional& min_p, const Optional& seeds,
                      std::optional<at::Generator> generator) {
  return draw(logits, seeds, std::move(generator), temperature, top_k, top_p, min_p, 1.0, 0, 1.0,
              0.0);
}

at::Tensor filter_by_numbers(const at::Tensor& logits, double temperature, int64_t top_k,
                             double top_p, double min_p) {
  const Optional none;
  return filter(logits, none, none, none, none, temperature, top_k, top_p, min_p);
}

at::Tensor filter_by_tensors(const at::Tensor& logits, const Optional& temperature,
                             const Optional& top_k, const Optional& top_p, const Optional& min_p) {
  return filter(logits, temperature, top_k, top_p, min_p, 1.0, 0, 1.0, 0.0);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  const std::string numbers =
      "(Tensor logits, *, float temperature=1.0, int top_k=0, float top_p=1.0, float min_p=0.0";
  const std::string tensors =
      ".per_row(Tensor logits, *, Tensor? temperature=None, Tensor? top_k=None, Tensor? "
      "top_p=None, Tensor? min_p=None";
  const std::string draws =
      ", Tensor? seeds=None, Generator? generator=None) -> (Tensor indices, Tensor log_probs)";
  define_random(m, "sample" + numbers + draws, draw_by_numbers);
  define_random(m, "sample" + tensors + draws, draw_by_tensors);
  define_composite(m, "filter_logits" + numbers + ") -> Tensor", filter_by_numbers);
  define_composite(m, "filter_logits" + tensors + ") -> Tensor", filter_by_tensors);

  const std::string both =
      "(Tensor logits, Tensor? temperatures, Tensor? top_ks, Tensor? top_ps, Tensor? min_ps, float "
      "temperature, int top_k, float top_p, float min_p, ";
  define(m, "_sample" + both + "Tensor? seeds, Generator? generator) -> (Tensor, Tensor)",
         Run::sample, Meta::sample);
  define(m, "_filter_logits" + both + "bool scales) -> Tensor", Run::filter, Meta::filter);
  define(m, "_sample_backward" + both + "Tensor grad, Tensor indices) -> Tensor",
         Run::sample_backward, Meta::sample_backward);
}

}  // namespace aten_ops
