#pragma once

#include <torch/csrc/autograd/function.h>

#include <bit>
#include <functional>
#include <ranges>
#include <vector>

// What compiled autograd needs of a node. It traces backward with stand-ins for the saved tensors
// and sizes, and keeps the trace for later passes whose other saved values are the same.
namespace aten_ops::autograd::detail {

// The leaves of some saved values, in a fixed order. A struct among them lists its members in
// fields(), as std::tie does.
struct SavedLeaves {
  std::vector<torch::autograd::SavedVariable*> variables;
  std::vector<at::Tensor*> tensors;
  std::vector<c10::SymInt*> sizes;
  std::vector<int64_t> constants;

  template <typename Values>
  explicit SavedLeaves(Values& values) {
    add(values);
  }

 private:
  void add(torch::autograd::SavedVariable& variable) { variables.push_back(&variable); }
  void add(at::Tensor& tensor) { tensors.push_back(&tensor); }
  void add(c10::SymInt& size) { sizes.push_back(&size); }
  void add(double& number) { constants.push_back(std::bit_cast<int64_t>(number)); }

  template <typename T>
  void add(std::optional<T>& value) {
    constants.push_back(value.has_value());
    if (value) {
      add(*value);
    }
  }

  template <typename T>
  void add(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      constants.push_back(static_cast<int64_t>(value));
    } else if constexpr (std::ranges::range<T>) {
      constants.push_back(std::ssize(value));
      for (auto& each : value) {
        add(each);
      }
    } else if constexpr (requires { value.fields(); }) {
      auto fields = value.fields();
      add(fields);
    } else {
      std::apply([&](auto&... each) { (add(each), ...); }, value);
    }
  }
};

void describe_saved(torch::dynamo::autograd::CompiledNodeArgs& description,
                    const SavedLeaves& saved, uint64_t wanted);

// Puts a call of backward(grads, values) into the trace. `values` are the saved tensors and sizes.
torch::autograd::variable_list trace_backward(const torch::autograd::Node& node,
                                              torch::dynamo::autograd::SwapSavedVariables& swap,
                                              const SavedLeaves& saved,
                                              const torch::autograd::variable_list& grads,
                                              torch::autograd::functional_apply_t backward);

// Sets the tensors and sizes to such `values`.
void fill(const SavedLeaves& leaves, const std::vector<c10::IValue>& values);

}  // namespace aten_ops::autograd::detail
