#pragma once

#include <ATen/OpMathType.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/library.h>

#include <algorithm>
#include <bitset>
#include <mutex>
#include <tuple>

#include "dispatch/Operator.h"
#include "registration/CompiledAutograd.h"
#include "registration/TorchVersions.h"

// Makes an operator differentiable in both modes, the way ATen's generated code does. The simpler
// routes fail: torch::autograd::Function refuses torch.func, and Python's register_autograd gives
// a zero tangent. `Formulas` has:
//
//   kOp, kNode                      the operator's qualified name, and that of its grad_fn
//   Signature                       the operator's C++ type
//   save(result, arguments...)      a tuple of what backward needs; it must own its contents,
//                                   and a struct in it needs fields(): see CompiledAutograd.h
//   backward(wanted, grad, saved...)      a gradient for each tensor argument; only those whose
//                                         bit is set in `wanted` need be defined
//   jvp(tangents, result, arguments...)   the result's tangent, from one for each tensor argument
//
// Of a tuple of results only the first is differentiable, unless kDifferentiableResults says how
// many are. Then `grad` is a list, some of it undefined, and jvp returns a tuple.
//
// Formulas call differentiable operators, which gives the higher orders. Each file keeps its own in
// a namespace, as the files are compiled together.
namespace aten_ops::autograd {

using Gradients = torch::autograd::variable_list;
using Tangents = c10::ArrayRef<at::Tensor>;
using Wanted = std::bitset<16>;

namespace detail {

template <typename T>
inline constexpr bool kIsTensor = std::is_same_v<T, at::Tensor>;

// Calls body(tensor) for each tensor argument. An absent optional one counts, as undefined.
template <typename Body, typename... Arguments>
void for_each_tensor(const Body& body, const Arguments&... arguments) {
  const auto visit = [&]<typename T>(const T& argument) {
    if constexpr (kIsTensor<T>) {
      body(argument);
    } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
      body(argument.value_or(at::Tensor()));
    }
  };
  (visit(arguments), ...);
}

inline bool has_tangent(const at::Tensor& tensor) {
  return tensor.defined() && tensor._fw_grad(/*level=*/0).defined();
}

inline at::Tensor tangent_of(const at::Tensor& tensor) {
  if (has_tangent(tensor)) {
    return tensor._fw_grad(/*level=*/0);
  }
  return tensor.defined() ? at::zeros_like(tensor) : tensor;
}

template <typename T>
T primal_of(const T& argument) {
  if constexpr (kIsTensor<T>) {
    return has_tangent(argument) ? argument._fw_primal(/*level=*/0) : argument;
  } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
    return argument ? T(primal_of(*argument)) : argument;
  } else {
    return argument;
  }
}

// The leading tensors of a result or a tangent.
template <size_t Count, typename Result>
std::array<at::Tensor, Count> leading(const Result& result) {
  if constexpr (kIsTensor<Result>) {
    return {result};
  } else {
    return [&]<size_t... I>(std::index_sequence<I...> /*indices*/) {
      return std::array{std::get<I>(result)...};
    }(std::make_index_sequence<Count>());
  }
}

template <typename Formulas>
inline constexpr size_t kResults = 1;
template <typename Formulas>
  requires(Formulas::kDifferentiableResults > 1)
inline constexpr size_t kResults<Formulas> = Formulas::kDifferentiableResults;

template <typename Formulas, typename Saved>
class FormulaNode;

template <typename Formulas, typename... Saved>
class FormulaNode<Formulas, std::tuple<Saved...>> : public torch::autograd::Node {
  using SavedVariable = torch::autograd::SavedVariable;

 public:
  std::string name() const override { return Formulas::kNode; }

  void save(const std::tuple<Saved...>& values, c10::ArrayRef<at::Tensor> results) {
    const auto pack = [&]<typename T>(const T& value) {
      if constexpr (kIsTensor<T>) {
        const auto is_value = [&](const at::Tensor& result) { return value.is_same(result); };
        return SavedVariable(value, /*is_output=*/std::ranges::any_of(results, is_value));
      } else {
        return value;
      }
    };
    saved_ = std::apply([&](const auto&... each) { return std::tuple(pack(each)...); }, values);
  }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    const auto release = []<typename T>(T& value) {
      if constexpr (std::is_same_v<T, SavedVariable>) {
        value.reset_data();
      }
    };
    std::apply([&](auto&... each) { (release(each), ...); }, saved_);
  }

  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& description) const override {
    // The description only reads them.
    auto& saved = const_cast<decltype(saved_)&>(saved_);
    describe_saved(description, SavedLeaves(saved), asked().wanted.to_ullong());
  }

  Gradients apply_with_saved(const Gradients& grads,
                             torch::dynamo::autograd::SwapSavedVariables& swap) override {
    const auto no_tensor = [](const SavedVariable& /*variable*/) { return at::Tensor(); };
    const auto run = [model = unpacked(no_tensor), request = asked()](
                         const Gradients& incoming, const std::vector<c10::IValue>& values) {
      std::tuple<Saved...> saved = model;
      fill(SavedLeaves(saved), values);
      return backward(request, incoming, saved);
    };
    return trace_backward(*this, swap, SavedLeaves(saved_), grads, run);
  }

 protected:
  Gradients apply(Gradients&& grads) override {
    const std::scoped_lock lock(mutex_);
    return backward(asked(), grads,
                    unpacked([&](const SavedVariable& each) { return each.unpack(getptr()); }));
  }

 private:
  // Which gradients the engine wants, and how many there are.
  struct Asked {
    Wanted wanted;
    size_t count;
  };

  Asked asked() const {
    Asked result{{}, num_outputs()};
    for (size_t i = 0; i < result.count; ++i) {
      result.wanted.set(i, task_should_compute_output(i));
    }
    return result;
  }

  template <typename Unpack>
  std::tuple<Saved...> unpacked(const Unpack& unpack) const {
    const auto one = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, SavedVariable>) {
        return unpack(value);
      } else {
        return value;
      }
    };
    return std::apply([&](const auto&... each) { return std::tuple<Saved...>(one(each)...); },
                      saved_);
  }

  static Gradients backward(const Asked& request, const Gradients& grads,
                            const std::tuple<Saved...>& saved) {
    if (std::ranges::none_of(grads, &at::Tensor::defined)) {
      return Gradients(request.count);
    }
    const auto run = [&](const auto&... each) {
      if constexpr (kResults<Formulas> == 1) {
        return Formulas::backward(request.wanted, grads[0], each...);
      } else {
        return Formulas::backward(request.wanted, grads, each...);
      }
    };
    return std::apply(run, saved);
  }

  std::tuple<std::conditional_t<kIsTensor<Saved>, SavedVariable, Saved>...> saved_;
};

template <typename... Arguments>
bool any_requires_grad(const Arguments&... arguments) {
  bool any = false;
  for_each_tensor(
      [&](const at::Tensor& each) { any |= torch::autograd::compute_requires_grad(each); },
      arguments...);
  return any;
}

template <typename... Arguments>
bool any_has_tangent(const Arguments&... arguments) {
  bool any = false;
  for_each_tensor([&](const at::Tensor& each) { any |= has_tangent(each); }, arguments...);
  return any;
}

}  // namespace detail

template <typename... Arguments>
bool is_differentiated(const Arguments&... arguments) {
  return detail::any_requires_grad(arguments...) || detail::any_has_tangent(arguments...);
}

template <typename Operator, typename... Arguments>
auto call_below_autograd(const Operator& op, c10::DispatchKeySet keys,
                         const Arguments&... arguments) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return op.redispatch(keys & c10::after_autograd_keyset, arguments...);
}

namespace detail {

template <typename Formulas, typename Signature = typename Formulas::Signature>
struct Kernel;

template <typename Formulas, typename Result, typename... Arguments>
struct Kernel<Formulas, Result(Arguments...)> {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is the operator's
  static Result call(c10::DispatchKeySet keys, Arguments... arguments) {
    static const auto op = find_operator<Result(Arguments...)>(Formulas::kOp);
    Result result = call_below_autograd(op, keys, arguments...);
    if (!is_differentiated(arguments...)) {
      return result;
    }
    const auto outputs = leading<kResults<Formulas>>(result);

    using Node = FormulaNode<Formulas, decltype(Formulas::save(result, arguments...))>;
    decltype(make_node<Node>()) node;
    if (any_requires_grad(arguments...)) {
      node = make_node<Node>();
      for_each_tensor(
          [&](const at::Tensor& tensor) {
            node->add_next_edge(torch::autograd::collect_next_edges(tensor)[0]);
          },
          arguments...);
      for (const at::Tensor& output : outputs) {
        torch::autograd::set_history(output, node);
      }
    }

    if (any_has_tangent(arguments...)) {
      std::vector<at::Tensor> inputs;
      for_each_tensor([&](const at::Tensor& tensor) { inputs.push_back(tangent_of(tensor)); },
                      arguments...);
      const auto tangents =
          leading<kResults<Formulas>>(Formulas::jvp(inputs, result, primal_of(arguments)...));
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i].defined()) {
          outputs[i]._set_fw_grad(tangents[i].to(outputs[i].scalar_type()), /*level=*/0,
                                  /*is_inplace_op=*/false);
        }
      }
    }

    // Last, so that a saved result has its tangent.
    if (node) {
      node->save(Formulas::save(result, arguments...), outputs);
    }
    return result;
  }
};

}  // namespace detail

template <typename Formulas>
void bind(torch::Library& m) {
  m.impl(Formulas::kOp, TORCH_FN(detail::Kernel<Formulas>::call));
}

// Calls the operator, from within another's formulas.
template <typename Formulas, typename... Arguments>
auto call(const Arguments&... arguments) {
  static const auto op = find_operator<typename Formulas::Signature>(Formulas::kOp);
  return op.call(arguments...);
}

// A saved tensor, as an optional argument.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

// Either may be undefined, which counts as zero.
inline at::Tensor plus(const at::Tensor& a, const at::Tensor& b) {
  return a.defined() && b.defined() ? a.add(b) : a.defined() ? a : b;
}

// Composed formulas compute in this type, so that 16-bit results round once.
inline at::Tensor widen(const at::Tensor& tensor) {
  return tensor.to(at::toOpMathType(tensor.scalar_type()));
}

}  // namespace aten_ops::autograd
