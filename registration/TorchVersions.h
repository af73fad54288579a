#pragma once

#include <torch/csrc/autograd/function.h>

#include <memory>
#include <type_traits>

// All that differs between the supported versions of libtorch.
namespace aten_ops {

// Autograd holds nodes by shared_ptr in 2.10, and by intrusive_ptr in 2.14.
template <typename NodeType>
auto make_node() {
  using Pointer = decltype(torch::autograd::Edge::function);
  if constexpr (std::is_constructible_v<Pointer, std::shared_ptr<NodeType>>) {
    // deleteNode frees a long chain of nodes without recursion.
    return std::shared_ptr<NodeType>(new NodeType, [](NodeType* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<NodeType>();
  }
}

// Named tensors exist in 2.10, and not in every later version.
template <typename Tensor>
bool has_names([[maybe_unused]] const Tensor& tensor) {
  if constexpr (requires { tensor.has_names(); }) {
    return tensor.has_names();
  } else {
    return false;
  }
}

}  // namespace aten_ops
