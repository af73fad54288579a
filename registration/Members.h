#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <string_view>
#include <vector>

#include "registration/Define.h"

// torch.func.vmap maps an operator over the members of a batch. Where they cannot be joined into
// one plain call, it calls the operator's batched form, `_vmap_<name>`. That takes the number of
// members, and then the operator's arguments. Each tensor is a stack: it has a new first dimension,
// whose size is 1 if the tensor is the same for all members.
namespace aten_ops {

// The arguments of a batched form, checked.
struct Members {
  c10::OperatorHandle op;
  c10::SymInt count;
  torch::jit::Stack arguments;

  const c10::IValue& operator[](std::string_view name) const;

  // The stack `name` with an entry for each member. Ones in front of a member's sizes bring them up
  // to `rank`. It is undefined for None.
  at::Tensor expanded(std::string_view name, int64_t rank) const;

  std::vector<at::Tensor> call_op(torch::jit::Stack stack) const;
};

// It is composed of differentiable operators. Its results need only have their elements in the
// right order, and may be of a wider type.
using BatchedForm = std::vector<at::Tensor> (*)(const Members&);

void define_batched_form(torch::Library& m, const Definition& plain, BatchedForm form);

namespace batched {

// A call for each member.
std::vector<at::Tensor> one_by_one(const Members& members);

}  // namespace batched
}  // namespace aten_ops
