#pragma once

#include <ATen/OpMathType.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/library.h>

#include <bitset>
#include <mutex>
#include <tuple>

#include "dispatch/Operator.h"
#include "registration/TorchVersions.h"

// Makes an operator differentiable in both modes, the way ATen's generated code does. The simpler
// routes fail: torch::autograd::Function refuses torch.func, and Python's register_autograd gives
// a zero tangent. `Formulas` has:
//
//   kOp, kNode                      the operator's qualified name, and that of its grad_fn
//   Signature                       the operator's C++ type
//   save(result, arguments...)      a tuple of what backward needs; it must own its contents
//   backward(wanted, grad, saved...)      a gradient for each tensor argument; only those whose
//                                         bit is set in `wanted` need be defined
//   jvp(tangents, result, arguments...)   the result's tangent, from one for each tensor argument
//
// Formulas call differentiable operators, which gives the higher orders.
namespace aten_ops::autograd {

using Gradients = torch::autograd::variable_list;
using Tangents = c10::ArrayRef<at::Tensor>;
using Wanted = std::bitset<8>;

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

template <typename Formulas, typename Saved>
class FormulaNode;

template <typename Formulas, typename... Saved>
class FormulaNode<Formulas, std::tuple<Saved...>> : public torch::autograd::Node {
  using SavedVariable = torch::autograd::SavedVariable;

 public:
  std::string name() const override { return Formulas::kNode; }

  void save(const std::tuple<Saved...>& values, const at::Tensor& result) {
    const auto pack = [&]<typename T>(const T& value) {
      if constexpr (kIsTensor<T>) {
        return SavedVariable(value, /*is_output=*/value.is_same(result));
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

 protected:
  Gradients apply(Gradients&& grads) override {
    const std::scoped_lock lock(mutex_);
    if (!grads[0].defined()) {
      return Gradients(num_outputs());
    }
    Wanted wanted;
    for (size_t i = 0; i < num_outputs(); ++i) {
      wanted.set(i, task_should_compute_output(i));
    }
    const auto unpack = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, SavedVariable>) {
        return value.unpack(getptr());
      } else {
        return value;
      }
    };
    return std::apply(
        [&](const auto&... each) { return Formulas::backward(wanted, grads[0], unpack(each)...); },
        saved_);
  }

 private:
  std::tuple<std::conditional_t<kIsTensor<Saved>, SavedVariable, Saved>...> saved_;
};

template <typename Formulas, typename Signature = typename Formulas::Signature>
struct Kernel;

template <typename Formulas, typename... Arguments>
struct Kernel<Formulas, at::Tensor(Arguments...)> {
  static at::Tensor call(c10::DispatchKeySet keys, Arguments... arguments) {
    static const auto op = find_operator<at::Tensor(Arguments...)>(Formulas::kOp);
    at::Tensor result = [&] {
      const at::AutoDispatchBelowADInplaceOrView below_autograd;
      return op.redispatch(keys & c10::after_autograd_keyset, arguments...);
    }();

    bool requires_grad = false;
    bool is_dual = false;
    for_each_tensor(
        [&](const at::Tensor& tensor) {
          requires_grad |= torch::autograd::compute_requires_grad(tensor);
          is_dual |= has_tangent(tensor);
        },
        arguments...);

    using Node = FormulaNode<Formulas, decltype(Formulas::save(result, arguments...))>;
    decltype(make_node<Node>()) node;
    if (requires_grad) {
      node = make_node<Node>();
      for_each_tensor(
          [&](const at::Tensor& tensor) {
            node->add_next_edge(torch::autograd::collect_next_edges(tensor)[0]);
          },
          arguments...);
      torch::autograd::set_history(result, node);
    }

    if (is_dual) {
      std::vector<at::Tensor> tangents;
      for_each_tensor([&](const at::Tensor& tensor) { tangents.push_back(tangent_of(tensor)); },
                      arguments...);
      const at::Tensor tangent = Formulas::jvp(tangents, result, primal_of(arguments)...);
      result._set_fw_grad(tangent.to(result.scalar_type()), /*level=*/0, /*is_inplace_op=*/false);
    }

    // Last, so that a saved result has its tangent.
    if (node) {
      node->save(Formulas::save(result, arguments...), result);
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
at::Tensor call(const Arguments&... arguments) {
  static const auto op = find_operator<typename Formulas::Signature>(Formulas::kOp);
  return op.call(arguments...);
}

// Composed formulas compute in this type, so that 16-bit results round once.
inline at::Tensor widen(const at::Tensor& tensor) {
  return tensor.to(at::toOpMathType(tensor.scalar_type()));
}

}  // namespace aten_ops::autograd
