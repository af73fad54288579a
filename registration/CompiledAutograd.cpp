#include "registration/CompiledAutograd.h"

#include <torch/csrc/dynamo/compiled_autograd.h>

namespace aten_ops::autograd::detail {

namespace compiled = torch::dynamo::autograd;
using torch::autograd::SavedVariable;
using torch::autograd::variable_list;

void describe_saved(compiled::CompiledNodeArgs& description, const SavedLeaves& saved,
                    uint64_t wanted) {
  for (const SavedVariable* variable : saved.variables) {
    // This only names the node to unpack with, which a saved input ignores.
    description.collect(*variable, /*is_output=*/true);
  }
  for (const c10::SymInt* size : saved.sizes) {
    description.collect(*size);
  }
  description.collect(saved.constants);
  description.collect(wanted);
}

variable_list trace_backward(const torch::autograd::Node& node, compiled::SwapSavedVariables& swap,
                             const SavedLeaves& saved, const variable_list& grads,
                             torch::autograd::functional_apply_t backward) {
  std::vector<c10::IValue> values;
  std::vector<at::TypePtr> types;
  for (SavedVariable* variable : saved.variables) {
    swap.before(*variable);
    values.emplace_back(variable->unpack());
    types.emplace_back(at::TensorType::get());
  }
  for (c10::SymInt* size : saved.sizes) {
    swap.before(*size);
    values.emplace_back(*size);
    types.emplace_back(at::SymIntType::get());
  }

  const auto& compiler = compiled::getPyCompilerInterface();
  // A custom function is bound anew for each trace, so it may hold that trace's constants.
  const std::string name =
      compiler->bind_function(swap.get_py_compiler(), node.name(), std::move(backward),
                              std::move(types), /*is_custom_function=*/true, /*is_traceable=*/true);
  auto inputs = compiled::get_input_metadata(node.next_edges());
  variable_list gradients =
      compiler->call_function(swap.get_py_compiler(), "apply_functional", name, grads, values,
                              compiled::IValuePacker<decltype(inputs)>::pack(inputs));

  for (SavedVariable* variable : saved.variables) {
    swap.after(*variable);
  }
  for (c10::SymInt* size : saved.sizes) {
    swap.after(*size);
  }
  return gradients;
}

void fill(const SavedLeaves& leaves, const std::vector<c10::IValue>& values) {
  auto value = values.begin();
  for (at::Tensor* tensor : leaves.tensors) {
    *tensor = (value++)->toTensor();
  }
  for (c10::SymInt* size : leaves.sizes) {
    *size = (value++)->toSymInt();
  }
}

}  // namespace aten_ops::autograd::detail
