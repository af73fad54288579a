#include "native/chain/Operands.h"

#include <ATen/ops/empty.h>
#include <sys/mman.h>

#include "native/chain/Run.h"
#include "native/core/Device.h"

namespace aten_ops::native::chain {
namespace {

// The indices of an Input.
enum Role : uint8_t { kSequence, kStep, kPrevious, kState };
using Roles = c10::SmallVector<int, 4>;

Roles roles_of(Score score, int64_t rank, bool is_batch) {
  const Roles trailing = score == kTransitions ? Roles{kPrevious, kState} : Roles{kState};
  Roles roles = is_batch ? Roles{kSequence, kStep} : Roles{kStep};
  roles.resize(rank - trailing.size());
  roles.append(trailing);
  return roles;
}

void check_lengths(const char* op, const Chains& chains) {
  for (int64_t b = 0; b < chains.sequences; ++b) {
    const int64_t length = chains.length(b);
    TORCH_CHECK(0 <= length && length <= chains.steps, op,
                ": expected each of lengths to be in [0, ", chains.steps, "], but got ", length,
                " for sequence ", b);
  }
}

}  // namespace

Operands::Operands(const Arguments& arguments, c10::ArrayRef<Scores> directions)
    : dtype_(arguments.emissions().scalar_type()),
      options_(arguments.emissions().options().dtype(at::kDouble)),
      is_batch_(arguments.emissions().dim() == 3) {
  const at::Tensor& emissions = arguments.emissions();
  chains_ = {is_batch_ ? emissions.size(0) : 1, emissions.size(-2), emissions.size(-1)};

  if (arguments.lengths.defined()) {
    at::Tensor lengths = arguments.lengths.contiguous();
    chains_.has_long_lengths = lengths.scalar_type() == at::kLong;
    chains_.lengths = lengths.const_data_ptr();
    if (lengths.is_cpu()) {
      check_lengths(arguments.op, chains_);
      TORCH_CHECK(!is_capturing(device()), arguments.op, ": expected lengths to be on ", device(),
                  " in a CUDA graph, but got them on cpu");
      lengths = copy_without_waiting(lengths, device());
      chains_.lengths = lengths.const_data_ptr();
    }
    kept_.push_back(lengths);
  }

  for (const Score score : {kEmissions, kTransitions, kStart, kEnd}) {
    const at::Tensor& tensor = arguments.scores[score];
    if (!tensor.defined()) {
      continue;
    }
    const Roles roles = roles_of(score, tensor.dim(), is_batch_);
    inputs_[score][0] = view(tensor, roles);
    for (size_t i = 0; i < directions.size(); ++i) {
      inputs_[score][i + 1] = view(directions[i][score], roles);
    }
    for (int64_t dim = 0; score == kTransitions && dim < tensor.dim() - 2; ++dim) {
      (roles[dim] == kSequence ? matrices_.sequences : matrices_.steps) = tensor.size(dim);
    }
  }
  if (arguments.offsets) {
    write_offsets(*arguments.offsets);
  }
}

void Operands::write_offsets(at::IntArrayRef given) {
  offsets_ = {allocate<int64_t>(std::ssize(given)), std::ssize(given)};
  const auto [lowest, highest] = std::ranges::minmax(given);
  offsets_.reach = std::clamp<int64_t>(highest, 0, chains_.states) -
                   std::clamp<int64_t>(lowest, -chains_.states, 0);
  WriteOffsets stage{};
  for (int64_t first = 0; first < offsets_.count; first += stage.count) {
    stage.count = std::min(offsets_.count - first, std::ssize(stage.values));
    stage.target = offsets_.values + first;
    for (int64_t k = 0; k < stage.count; ++k) {
      stage.values.at(k) = std::clamp(given[first + k], -chains_.states, chains_.states);
    }
    run(*this, stage);
  }
}

Matrices Operands::distinct_matrices() const {
  const auto count = [&](int64_t size, Role role) {
    const auto varies = [&](const Input& input) { return input.strides[role] != 0; };
    return std::ranges::any_of(inputs_[kTransitions], varies) ? size : std::min<int64_t>(size, 1);
  };
  return {count(matrices_.sequences, kSequence), count(matrices_.steps, kStep)};
}

ChainPlan Operands::plan(const char* kernel, int directions, Matrices matrices, int order) const {
  return choose_plan(kernel, {device().is_cuda(), chains_, directions, matrices, order,
                              offsets_.count, offsets_.reach});
}

Input Operands::beside_emissions(const at::Tensor& tensor) {
  return view(tensor, is_batch_ ? Roles{kSequence, kStep, kState} : Roles{kStep, kState});
}

at::Tensor Operands::doubles(at::IntArrayRef shape) const {
  return at::empty(shape, options_);
}

Input Operands::view(const at::Tensor& tensor, c10::ArrayRef<int> roles) {
  if (!tensor.defined()) {
    return {};
  }
  at::Tensor wide = tensor;
  if (c10::isReducedFloatingType(tensor.scalar_type())) {
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      wide = tensor.stride(dim) == 0 && tensor.size(dim) > 1 ? wide.narrow(dim, 0, 1) : wide;
    }
    wide = kept_.emplace_back(wide.to(at::kFloat));
  }
  Input input{wide.const_data_ptr(), wide.scalar_type() == at::kDouble};
  for (int64_t dim = 0; dim < wide.dim(); ++dim) {
    input.strides[roles[dim]] = wide.size(dim) == 1 ? 0 : wide.stride(dim);
  }
  return input;
}

void* to_fill(const at::Tensor& workspace) {
  constexpr size_t kHugePage = 2 << 20;
  void* const data = workspace.mutable_data_ptr();
  void* first = data;
  size_t bytes = workspace.nbytes();
  if (workspace.is_cpu() && std::align(kHugePage, kHugePage, first, bytes) != nullptr) {
    madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return data;
}

void* Operands::allocate_bytes(int64_t bytes) {
  return to_fill(kept_.emplace_back(at::empty({bytes}, options_.dtype(at::kByte))));
}

}  // namespace aten_ops::native::chain
