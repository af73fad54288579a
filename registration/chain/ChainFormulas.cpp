#include "native/chain/Chain.h"
#include "native/core/Jet.h"
#include "registration/chain/ChainPoint.h"

// Every result here is z(U), the log-partition differentiated along the directions in a set U, or
// G(g, U), the gradients of the sum of g * z(U). Both are linear in g and in each direction, and to
// differentiate them along the scores is to add a direction. So one operator gives all derivatives.
namespace aten_ops::autograd::for_chains {
namespace {

using at::Tensor;
using native::chain::ScoresTuple;
using Native = native::Chain<true>;
using Optional = std::optional<Tensor>;
using Directions = c10::SmallVector<Scores, 3>;
using Flags = std::array<bool, 4>;

// Where the tensor arguments that follow the scores and the lengths are.
constexpr size_t kGrad = 5;
constexpr size_t kFirstDirection = 6;

bool has_any(const Scores& scores) {
  return std::ranges::any_of(scores, &Tensor::defined);
}

Directions with(Directions directions, const Scores& direction) {
  directions.push_back(direction);
  return directions;
}

// z and G, or their tangents or incoming gradients. What is undefined is zero.
struct Results {
  Tensor z = {};
  Scores gradients = {};

  Results& operator+=(const Results& other) {
    z = plus(z, other.z);
    for (size_t i = 0; i < gradients.size(); ++i) {
      gradients[i] = plus(gradients[i], other.gradients[i]);
    }
    return *this;
  }
};

struct Derivative {
  ChainPoint point;
  Tensor grad = {};  // 1 if undefined
  Directions directions = {};

  Results evaluate(bool wants_z, Flags wanted) const;

  Derivative along(const Scores& direction) const {
    return {point, grad, with(directions, direction)};
  }
  Derivative times(const Tensor& g) const { return {point, g, directions}; }
  Derivative without(size_t direction) const {
    Derivative rest = *this;
    rest.directions.erase(rest.directions.begin() + direction);
    return rest;
  }

  // `tangents` and the result of pull_back have the order of _chain_derivative's arguments.
  Results push_forward(Tangents tangents, bool wants_z, Flags wanted) const {
    Results sum = along(scores_in(tangents)).evaluate(wants_z, wanted);
    if (grad.defined()) {
      sum += times(tangents[kGrad]).evaluate(false, wanted);
    }
    for (size_t i = 0; i < directions.size(); ++i) {
      sum +=
          without(i).along(scores_in(tangents, kFirstDirection + 4 * i)).evaluate(wants_z, wanted);
    }
    return sum;
  }

  Gradients pull_back(Wanted wanted, const Results& incoming, size_t count) const {
    // The gradients of the sum of incoming * results, and z for the gradient of `grad`.
    const auto pull = [&](const Derivative& source, bool wants_z, Flags flags) {
      Results sum;
      if (incoming.z.defined()) {
        sum += source.times(incoming.z).evaluate(false, flags);
      }
      if (has_any(incoming.gradients)) {
        sum += source.along(incoming.gradients).evaluate(wants_z, flags);
      }
      return sum;
    };
    const Results own = pull(*this, wanted[kGrad], wanted_scores(wanted));
    Gradients all = with_scores(std::tuple_cat(own.gradients), count);
    if (wanted[kGrad]) {
      all[kGrad] = own.z;
    }
    for (size_t i = 0; i < directions.size(); ++i) {
      const size_t first = kFirstDirection + 4 * i;
      std::ranges::copy(pull(without(i), false, wanted_scores(wanted, first)).gradients,
                        &all[first]);
    }
    return all;
  }
};

struct DerivativeFormulas {
  static constexpr const char* kOp = "aten_ops::_chain_derivative";
  static constexpr const char* kNode = "AtenOpsChainDerivativeBackward";
  static constexpr size_t kDifferentiableResults = 5;
  using Signature = decltype(Native::derivative);
  using Result = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor>;
  static constexpr size_t kTensors = kFirstDirection + 8;

  // The operator's tensor arguments, without the flags that follow them.
  template <typename... Arguments>
  static auto save(const Result& /*result*/, const Arguments&... arguments) {
    return [all = std::tie(arguments...)]<size_t... I>(std::index_sequence<I...> /*indices*/) {
      return saved_tensors(std::get<I>(all)...);
    }(std::make_index_sequence<kTensors>());
  }

  template <typename... Tensors>
  static Derivative restore(const Tensors&... saved) {
    const std::array<Tensor, kTensors> all{saved...};
    Derivative derivative{{scores_in(all), all[4]}, all[kGrad]};
    for (size_t first = kFirstDirection; first < kTensors; first += 4) {
      if (has_any(scores_in(all, first))) {
        TORCH_CHECK(first == kFirstDirection + 4 * derivative.directions.size(), kOp,
                    ": expected the direction u to be given if v is");
        derivative.directions.push_back(scores_in(all, first));
      }
    }
    return derivative;
  }

  template <typename... Tensors>
  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensors&... saved) {
    return restore(saved...).pull_back(wanted, {grads[0], scores_in(grads, 1)}, kTensors);
  }

  template <typename... Arguments>
  static Result jvp(Tangents tangents, const Result& result, const Arguments&... arguments) {
    const auto [z, e, a, s, f] = result;
    const Derivative derivative = std::apply([](const auto&... saved) { return restore(saved...); },
                                             save(result, arguments...));
    const Results sum = derivative.push_forward(
        tangents, z.defined(), {e.defined(), a.defined(), s.defined(), f.defined()});
    return std::tuple_cat(std::tuple(sum.z), sum.gradients);
  }
};

Results Derivative::evaluate(bool wants_z, Flags wanted) const {
  if (!wants_z && wanted == Flags{}) {
    return {};
  }
  TORCH_CHECK_NOT_IMPLEMENTED(
      directions.size() <= native::kMaxOrder,
      "aten_ops: expected at most a third derivative of chain_log_partition (in forward mode "
      "alone, a second) or a second of chain_marginals, but got a higher one");
  const auto part = [&](size_t direction, size_t score) {
    return direction < directions.size() ? if_defined(directions[direction][score]) : Optional();
  };
  const auto [z, e, a, s, f] = point.call<DerivativeFormulas>(
      if_defined(grad), part(0, 0), part(0, 1), part(0, 2), part(0, 3), part(1, 0), part(1, 1),
      part(1, 2), part(1, 3), std::array{wants_z, wanted[0], wanted[1], wanted[2], wanted[3]});
  return {z, {e, a, s, f}};
}

// What the operators that take just a ChainPoint share.
struct OfPoint {
  template <typename Result, typename... Tensors>
  static auto save(const Result& /*result*/, const Tensors&... arguments) {
    return saved_tensors(arguments...);
  }

  template <typename... Tensors>
  static Derivative at(const Tensors&... arguments) {
    const auto [e, a, s, f, lengths] = saved_tensors(arguments...);
    return {{{e, a, s, f}, lengths}};
  }
};

struct MarginalsFormulas : OfPoint {
  static constexpr const char* kOp = "aten_ops::chain_marginals";
  static constexpr const char* kNode = "AtenOpsChainMarginalsBackward";
  using Signature = decltype(Native::marginals);

  template <typename... Tensors>
  static Gradients backward(Wanted wanted, const Tensor& g, const Tensors&... saved) {
    return at(saved...).pull_back(wanted, {.gradients = {g}}, sizeof...(saved));
  }

  template <typename... Tensors>
  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensors&... arguments) {
    return at(arguments...).push_forward(tangents, false, {true}).gradients[0];
  }
};

// The messages only restate the scores, so they take no part in the derivatives.
struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_chain_backward";
  static constexpr const char* kNode = "AtenOpsChainLogPartitionBackwardBackward";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = decltype(Native::backward);

  static auto save(const ScoresTuple& /*result*/, const Tensor& e, const Tensor& a,
                   const Optional& s, const Optional& f, const Optional& lengths, const Tensor& g,
                   const Tensor& /*messages*/, Flags /*wanted*/) {
    return saved_tensors(g, e, a, s, f, lengths);
  }

  template <typename... Tensors>
  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensor& g,
                            const Tensors&... point) {
    return OfPoint::at(point...).times(g).pull_back(wanted, {.gradients = scores_in(grads)},
                                                    kGrad + 2);
  }

  static ScoresTuple jvp(Tangents tangents, const ScoresTuple& /*result*/, const Tensor& e,
                         const Tensor& a, const Optional& s, const Optional& f,
                         const Optional& lengths, const Tensor& g, const Tensor& /*messages*/,
                         Flags wanted) {
    return std::tuple_cat(
        OfPoint::at(e, a, s, f, lengths).times(g).push_forward(tangents, false, wanted).gradients);
  }
};

struct ForwardFormulas {
  static constexpr const char* kOp = "aten_ops::_chain_forward";
  static constexpr const char* kNode = "AtenOpsChainLogPartitionBackward";
  using Signature = decltype(Native::forward);
  using Result = std::tuple<Tensor, Tensor>;

  template <typename... Tensors>
  static auto save(const Result& result, const Tensors&... arguments) {
    return saved_tensors(std::get<1>(result), arguments...);
  }

  template <typename... Tensors>
  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& messages,
                            const Tensors&... saved) {
    const ChainPoint point = OfPoint::at(saved...).point;
    return with_scores(point.call<BackwardFormulas>(g, messages, wanted_scores(wanted)),
                       sizeof...(saved));
  }

  template <typename... Tensors>
  static Tensor jvp(Tangents tangents, const Result& /*result*/, const Tensors&... arguments) {
    return OfPoint::at(arguments...).push_forward(tangents, true, {}).z;
  }
};

// Only a call that will be differentiated pays for the backward direction.
Tensor log_partition(c10::DispatchKeySet keys, const Tensor& e, const Tensor& a, const Optional& s,
                     const Optional& f, const Optional& lengths) {
  if (is_differentiated(e, a, s, f)) {
    return std::get<0>(call<ForwardFormulas>(e, a, s, f, lengths));
  }
  static const auto op =
      find_operator<decltype(Native::log_partition)>("aten_ops::chain_log_partition");
  return call_below_autograd(op, keys, e, a, s, f, lengths);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  m.impl("chain_log_partition", TORCH_FN(log_partition));
  bind<MarginalsFormulas>(m);
  bind<ForwardFormulas>(m);
  bind<BackwardFormulas>(m);
  bind<DerivativeFormulas>(m);
}

}  // namespace aten_ops::autograd::for_chains
