#pragma once

#include "registration/Differentiable.h"

// Parts of the Formulas (see Differentiable.h) of operators that have only a backward pass.
// Operators::kNames names them.
namespace aten_ops::autograd {

// Its type stands for the tangents of up to four results.
template <typename Operators>
[[noreturn]] std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> refuse(
    const char* derivative) {
  C10_THROW_ERROR(NotImplementedError,
                  c10::str(Operators::kNames, ": expected a first-order backward pass, but got ",
                           derivative, ", which they do not have"));
}

template <typename Operators>
struct NoForwardMode {
  static auto jvp(const auto&... /*all*/) { return refuse<Operators>("a forward-mode derivative"); }
};

// For the operator that is their backward pass.
template <typename Operators>
struct LastOrder {
  static constexpr const char* kNode = "AtenOpsBackwardBackward";

  static std::tuple<> save(const auto&... /*all*/) { return {}; }
  static Gradients backward(const auto&... /*all*/) { refuse<Operators>("a second derivative"); }
  static auto jvp(const auto&... /*all*/) { return refuse<Operators>("a second derivative"); }
};

}  // namespace aten_ops::autograd
