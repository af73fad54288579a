#include "registration/Members.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>

namespace aten_ops {
namespace {

// One member's share of a stack, without data.
at::Tensor sample_of(const Members& members, const c10::Argument& parameter,
                     const at::Tensor& stack) {
  const c10::SymIntArrayRef sizes = stack.sym_sizes();
  TORCH_CHECK(!sizes.empty() && (sizes[0] == members.count || sizes[0] == 1),
              members.op.schema().name(), " under vmap: expected the first size of ",
              parameter.name(), " to be 1 or ", members.count, ", but got shape ", sizes);
  return at::empty_symint(sizes.slice(1), at::device(at::kMeta).dtype(stack.scalar_type()));
}

class RunBatchedForm final : public c10::OperatorKernel {
 public:
  RunBatchedForm(const c10::OperatorHandle& op, BatchedForm form) : op_(op), form_(form) {}

  void operator()(const c10::OperatorHandle& /*batched*/, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const std::vector<c10::Argument>& parameters = op_.schema().arguments();
    torch::jit::Stack arguments = torch::jit::pop(*stack, parameters.size());
    const Members members{op_, torch::jit::pop(*stack).toSymInt(), std::move(arguments)};

    torch::jit::Stack samples = members.arguments;
    for (size_t i = 0; i < samples.size(); ++i) {
      if (samples[i].isTensor()) {
        samples[i] = sample_of(members, parameters[i], samples[i].toTensor());
      }
    }
    // The operator checks a sample, and tells the shape and dtype of each result.
    const std::vector<at::Tensor> models = members.call_op(std::move(samples));
    const std::vector<at::Tensor> results = form_(members);
    for (size_t i = 0; i < models.size(); ++i) {
      stack->emplace_back(results[i].defined() ? like(results[i], members.count, models[i])
                                               : results[i]);
    }
  }

 private:
  static at::Tensor like(const at::Tensor& result, const c10::SymInt& count,
                         const at::Tensor& model) {
    std::vector<c10::SymInt> sizes = model.sym_sizes().vec();
    sizes.insert(sizes.begin(), count);
    return result.reshape_symint(sizes).to(model.scalar_type());
  }

  c10::OperatorHandle op_;
  BatchedForm form_;
};

}  // namespace

const c10::IValue& Members::operator[](std::string_view name) const {
  return arguments.at(op.schema().argumentIndexWithName(name).value_or(-1));
}

at::Tensor Members::expanded(std::string_view name, int64_t rank) const {
  at::Tensor stack = (*this)[name].toOptional<at::Tensor>().value_or(at::Tensor());
  if (!stack.defined()) {
    return stack;
  }
  while (stack.dim() <= rank) {
    stack = stack.unsqueeze(1);
  }
  std::vector<c10::SymInt> sizes = stack.sym_sizes().vec();
  sizes[0] = count;
  return stack.expand_symint(sizes);
}

std::vector<at::Tensor> Members::call_op(torch::jit::Stack stack) const {
  op.callBoxed(stack);
  std::vector<at::Tensor> results;
  for (const c10::IValue& result : stack) {
    results.push_back(result.toOptional<at::Tensor>().value_or(at::Tensor()));
  }
  return results;
}

std::vector<at::Tensor> batched::one_by_one(const Members& members) {
  std::vector<std::vector<at::Tensor>> results(members.op.schema().returns().size());
  // Without members, one of zeros shows which results there are.
  const bool is_empty = members.count == 0;
  for (int64_t member = 0; member < members.count.max(1); ++member) {
    torch::jit::Stack arguments = members.arguments;
    for (c10::IValue& each : arguments) {
      if (each.isTensor()) {
        const at::Tensor stack = each.toTensor();
        each = is_empty ? stack.new_zeros_symint(stack.sym_sizes().slice(1))
                        : stack[stack.sym_size(0) == 1 ? 0 : member];
      }
    }
    const std::vector<at::Tensor> own = members.call_op(std::move(arguments));
    for (size_t i = 0; i < own.size(); ++i) {
      results[i].push_back(own[i]);
    }
  }
  std::vector<at::Tensor> stacks(results.size());
  std::ranges::transform(results, stacks.begin(), [&](const auto& each) {
    return each[0].defined() ? at::stack(each).narrow_symint(0, 0, members.count) : at::Tensor();
  });
  return stacks;
}

void define_batched_form(torch::Library& m, const Definition& plain, BatchedForm form) {
  const std::string& name = plain.name;
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(("aten_ops::" + name).c_str(), "");
  const std::string schema = toString(op.schema());
  const std::string batched = "_vmap_" + name;
  detail::define_composite(
      m, batched + "(SymInt members, " + schema.substr(schema.find('(') + 1), [&] {
        return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<RunBatchedForm>(op, form));
      });
  bind_autocast(m, batched, plain.cast, /*first=*/1);
}

}  // namespace aten_ops
