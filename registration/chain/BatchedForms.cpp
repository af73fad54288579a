#include "registration/chain/BatchedForms.h"

#include "native/chain/Arguments.h"
#include "registration/Differentiable.h"

namespace aten_ops::batched {
namespace {

using native::chain::Score;

constexpr std::array kShareable{Score::kTransitions, Score::kStart, Score::kEnd};

// A direction has the role, and must keep the shape, of its scores. Whatever else has a row for
// each sequence counts with the emissions.
Score role_of(const c10::Argument& parameter) {
  const std::string& name = parameter.name();
  return name.ends_with("transitions") ? Score::kTransitions
         : name.ends_with("start")     ? Score::kStart
         : name.ends_with("end")       ? Score::kEnd
                                       : Score::kEmissions;
}

// With a dimension for the sequences after that for the members.
at::Tensor by_sequence(const at::Tensor& stack, Score role, bool is_batch) {
  const int64_t shared_rank = role == Score::kTransitions ? 2 : role == Score::kEmissions ? 0 : 1;
  return autograd::widen(is_batch && stack.dim() - 1 > shared_rank ? stack : stack.unsqueeze(1));
}

}  // namespace

std::vector<at::Tensor> chains(const Members& members) {
  const std::vector<c10::Argument>& parameters = members.op.schema().arguments();
  const at::Tensor& emissions = members["emissions"].toTensor();
  const bool is_batch = emissions.dim() == 4;
  const c10::SymInt sequences = is_batch ? emissions.sym_size(1) : 1;

  // The operators that give gradients end in `wanted`, and their results in the shareable scores.
  // The posterior's last result is a gradient too.
  const c10::IValue& last = members.arguments.back();
  std::array<std::optional<size_t>, 4> gradient_of;
  if (last.isBoolList()) {
    for (const Score role : kShareable) {
      const size_t index = last.toBoolList().size() - 1 - (Score::kEnd - role);
      gradient_of[role] = last.toBoolList()[index] ? std::optional(index) : std::nullopt;
    }
  } else if (members.op.schema().name().ends_with("posterior")) {
    gradient_of[Score::kTransitions] = 2;
  }
  std::array<bool, 4> is_shared{};
  for (const Score role : kShareable) {
    // Each member needs its own gradient.
    is_shared[role] = !gradient_of[role];
  }

  std::vector<at::Tensor> stacks(parameters.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (members.arguments[i].isTensor()) {
      const Score role = role_of(parameters[i]);
      stacks[i] = by_sequence(members.arguments[i].toTensor(), role, is_batch);
      is_shared[role] = is_shared[role] && stacks[i].sym_size(0) == 1 && stacks[i].sym_size(1) == 1;
    }
  }

  torch::jit::Stack joined = members.arguments;
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (stacks[i].defined()) {
      std::vector<c10::SymInt> sizes = stacks[i].sym_sizes().vec();
      if (!is_shared[role_of(parameters[i])]) {
        sizes[0] = members.count;
        sizes[1] = sequences;
      }
      joined[i] = stacks[i].expand_symint(sizes).flatten(0, 1);
    }
  }

  std::vector<at::Tensor> results = members.call_op(std::move(joined));
  for (const Score role : kShareable) {
    if (const std::optional<size_t> index = gradient_of[role];
        index && stacks[role].sym_size(1) == 1) {
      at::Tensor& gradient = results[*index];
      gradient = gradient.unflatten_symint(0, {members.count, sequences}).sum(1);
    }
  }
  return results;
}

}  // namespace aten_ops::batched
