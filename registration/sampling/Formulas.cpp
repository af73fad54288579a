#include <ATen/TensorOperators.h>
#include <ATen/ops/threshold_backward.h>

#include "native/core/Limits.h"
#include "native/sampling/Sampling.h"
#include "registration/FirstOrder.h"
#include "registration/OneHot.h"

// The kept set is held fixed, so only the logits and the temperatures have derivatives.
namespace aten_ops::autograd::for_sampling {
namespace {

using at::Tensor;
using Maybe = std::optional<Tensor>;
using Native = native::Sampling<true>;
using Pair = std::tuple<Tensor, Tensor>;

struct Settings {
  Tensor temperatures, top_ks, top_ps, min_ps;
  double temperature;
  int64_t top_k;
  double top_p, min_p;

  static Settings of(const Maybe& temperatures, const Maybe& top_ks, const Maybe& top_ps,
                     const Maybe& min_ps, double temperature, int64_t top_k, double top_p,
                     double min_p, const auto&... /*rest*/) {
    const auto given = [](const Maybe& each) { return each.value_or(Tensor()); };
    return {given(temperatures), given(top_ks), given(top_ps), given(min_ps),
            temperature,         top_k,         top_p,         min_p};
  }

  auto saved() const {
    return std::tuple(temperatures, top_ks, top_ps, min_ps, temperature, top_k, top_p, min_p);
  }

  template <typename Formulas>
  Tensor call_with(const Tensor& x, const auto&... rest) const {
    return call<Formulas>(x, if_defined(temperatures), if_defined(top_ks), if_defined(top_ps),
                          if_defined(min_ps), temperature, top_k, top_p, min_p, rest...);
  }

  // A value for each row, beside the rows of `x`.
  static Tensor beside(const Tensor& values, const Tensor& x) {
    return values.to(x.device(), at::toOpMathType(x.scalar_type())).unsqueeze(-1);
  }

  Tensor scaled(const Tensor& x) const {
    if (temperatures.defined()) {
      return x / beside(temperatures.where(temperatures > 0, 1), x);
    }
    return temperature == 0 || temperature == 1 ? x : x / temperature;
  }

  Tensor to_temperatures(const Tensor& by_token) const {
    return by_token.sum(-1).to(temperatures.options());
  }
};

struct FilterFormulas {
  static constexpr const char* kOp = "aten_ops::_filter_logits";
  static constexpr const char* kNode = "AtenOpsFilterLogitsBackward";
  using Signature = decltype(Native::filter);

  // What the temperatures did to the result.
  static Settings applied(const auto&... arguments) {
    Settings settings = Settings::of(arguments...);
    if (!std::get<sizeof...(arguments) - 1>(std::tie(arguments...))) {
      settings.temperatures.reset();
      settings.temperature = 1;
    }
    return settings;
  }

  static Tensor where_kept(const Tensor& values, const Tensor& y) {
    return at::threshold_backward(values, y.detach(), -native::kInfinity<double>);
  }

  static Tensor by_temperature(const Tensor& y, const Settings& settings) {
    const Tensor varies = y.isfinite() & (Settings::beside(settings.temperatures, y) > 0);
    return -settings.scaled(y.where(varies, 0));
  }

  static auto save(const Tensor& y, const Tensor& /*x*/, const auto&... rest) {
    const Settings settings = applied(rest...);
    return std::tuple(y, settings.temperatures, settings.temperature);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& y,
                            const Tensor& temperatures, double temperature) {
    const Settings settings{temperatures, {}, {}, {}, temperature, 0, 1, 0};
    const Tensor kept = where_kept(g, y);
    Gradients gradients(5);
    gradients[0] = wanted[0] ? settings.scaled(kept).to(y.scalar_type()) : Tensor();
    if (wanted[1] && temperatures.defined()) {
      gradients[1] = settings.to_temperatures(kept * by_temperature(y, settings));
    }
    return gradients;
  }

  static Tensor jvp(Tangents tangents, const Tensor& y, const Tensor& /*x*/, const auto&... rest) {
    const Settings settings = applied(rest...);
    const Tensor by_logits = settings.scaled(where_kept(tangents[0], y));
    return settings.temperatures.defined()
               ? by_logits + by_temperature(y, settings) * Settings::beside(tangents[1], y)
               : by_logits;
  }
};

// The derivatives of the log-probabilities, as terms for each token.
struct Slopes {
  Tensor by_logits;
  Tensor by_temperature;

  Slopes(const Tensor& x, const Tensor& indices, const Settings& settings) {
    // No probability is left at this distance from the top. A row without a finite top has NaN.
    constexpr double kFar = -1e4;
    const Tensor kept = settings.call_with<FilterFormulas>(widen(x), /*scales=*/false);
    const Tensor drops = kept - kept.detach().amax(-1, true);
    const Tensor counts = settings.scaled(drops.detach()) > kFar;
    const Tensor z = settings.scaled(drops.where(counts, 0));
    const Tensor p = z.where(counts, kFar).softmax(-1);
    const Tensor is_drawn = one_hot(indices, x, x.dim() - 1).to(p.scalar_type());
    by_logits = settings.scaled((is_drawn - p).where(counts, 0));
    by_temperature = -(by_logits * z);
  }
};

// The kernel serves only a backward pass that is not itself differentiated.
struct GradientKernel {
  static constexpr const char* kNames = "aten_ops::_sample_backward";
};

struct SampleBackward : LastOrder<GradientKernel> {
  static constexpr const char* kOp = GradientKernel::kNames;
  using Signature = decltype(Native::sample_backward);
};

struct SampleFormulas {
  static constexpr const char* kOp = "aten_ops::_sample";
  static constexpr const char* kNode = "AtenOpsSampleBackward";
  using Signature = decltype(Native::sample);

  static auto save(const Pair& results, const Tensor& x, const auto&... rest) {
    return std::tuple_cat(std::tuple(x, std::get<1>(results)), Settings::of(rest...).saved());
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& x, const Tensor& indices,
                            const auto&... saved) {
    const Settings settings{saved...};
    Gradients gradients(6);
    if (!wanted[1] && !c10::GradMode::is_enabled() &&
        !is_differentiated(g, x, settings.temperatures)) {
      gradients[0] = settings.call_with<SampleBackward>(x, g, indices);
      return gradients;
    }
    const Slopes slopes(x, indices, settings);
    gradients[0] = (g.unsqueeze(-1) * slopes.by_logits).to(x.scalar_type());
    if (wanted[1]) {
      gradients[1] = settings.to_temperatures(g.unsqueeze(-1) * slopes.by_temperature);
    }
    return gradients;
  }

  static Tensor jvp(Tangents tangents, const Pair& results, const Tensor& x, const auto&... rest) {
    const Slopes slopes(x, std::get<1>(results), Settings::of(rest...));
    const Tensor by_temperature =
        tangents[1].defined() ? slopes.by_temperature * Settings::beside(tangents[1], x) : Tensor();
    return plus(slopes.by_logits * tangents[0], by_temperature).sum(-1);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<FilterFormulas>(m);
  bind<SampleFormulas>(m);
  bind<SampleBackward>(m);
}

}  // namespace aten_ops::autograd::for_sampling
