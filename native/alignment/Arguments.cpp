#include "native/alignment/Arguments.h"

#include <ATen/ops/empty.h>

#include "dispatch/AlignmentStubs.h"
#include "native/core/Checks.h"
#include "native/core/Device.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_lattice_stage_stub);
}  // namespace at::native

namespace aten_ops::native::alignment {
namespace {

Indices indices_in(const at::Tensor& tensor) {
  if (!tensor.defined()) {
    return {};
  }
  return {tensor.const_data_ptr(), tensor.scalar_type() == at::kLong, tensor.stride(0),
          tensor.stride(-1)};
}

Indices labels_in(const at::Tensor& targets) {
  Indices labels = indices_in(targets);
  labels.outer = targets.dim() == 1 ? 0 : labels.outer;
  return labels;
}

// Returns the largest, or `most` if the host cannot see them.
int check_lengths(const char* op, const char* name, const at::Tensor& lengths, int most) {
  if (!lengths.defined() || !lengths.is_cpu()) {
    return most;
  }
  const Indices each = indices_in(lengths);
  int64_t largest = 0;
  for (int64_t b = 0; b < lengths.size(0); ++b) {
    TORCH_CHECK(0 <= each(b) && each(b) <= most, op, ": expected each of ", name, " to be in [0, ",
                most, "], but got ", each(b), " for sequence ", b);
    largest = std::max(largest, each(b));
  }
  return static_cast<int>(largest);
}

// The target lengths are in range, if the host sees them.
void check_labels(const Arguments& arguments, const Lattices& all, bool allows_blank) {
  const char* const op = arguments.signature.op;
  const at::Tensor& lengths = arguments.target_lengths;
  if (lengths.defined() && !lengths.is_cpu()) {
    return;
  }
  const auto count = [&, each = indices_in(lengths)](int64_t b) {
    return lengths.defined() ? each(b) : all.capacity;
  };
  if (all.is_concatenated) {
    int64_t sum = 0;
    for (int64_t b = 0; b < all.count; ++b) {
      sum += count(b);
    }
    TORCH_CHECK(sum == all.capacity, op,
                ": expected target_lengths to add up to the size of concatenated targets, ",
                all.capacity, ", but got ", sum);
  }
  if (!arguments.targets.is_cpu()) {
    return;
  }
  const Indices labels = labels_in(arguments.targets);
  for (int64_t b = 0, start = 0; b < all.count; start += all.is_concatenated ? count(b) : 0, ++b) {
    for (int64_t u = 0, end = count(b); u < end; ++u) {
      const int64_t label = labels(b, start + u);
      TORCH_CHECK_INDEX(0 <= label && label < all.classes && (allows_blank || label != all.blank),
                        op, ": expected each label in targets to be in [0, ", all.classes,
                        ") and not the blank, ", all.blank, ", but got ", label, " at place ", u,
                        " of sequence ", b);
    }
  }
}

at::Tensor on_device(const Arguments& arguments, const char* name, const at::Tensor& indices) {
  const c10::Device device = arguments.scores.device();
  if (!indices.defined() || indices.device() == device) {
    return indices;
  }
  TORCH_CHECK(!is_capturing(device), arguments.signature.op, ": expected ", name, " to be on ",
              device, " in a CUDA graph, but got them on cpu");
  return copy_without_waiting(indices, device);
}

}  // namespace

void check_rank(const Signature& signature, const at::Tensor& scores) {
  TORCH_CHECK(scores.dim() == signature.rank, signature.op, ": expected ", signature.scores,
              " to have shape ", signature.shape, ", but got ", scores.sym_sizes());
}

Arguments::Arguments(const Signature& of, at::Tensor given_scores, at::Tensor given_targets,
                     at::Tensor given_frames, at::Tensor given_labels, int64_t given_blank)
    : signature(of),
      scores(std::move(given_scores)),
      targets(std::move(given_targets)),
      input_lengths(std::move(given_frames)),
      target_lengths(std::move(given_labels)),
      blank(given_blank) {
  const char* const op = signature.op;
  check_floating(op, signature.scores, scores.scalar_type());
  check_rank(signature, scores);
  check_countable(op, {signature.scores, &scores});
  const c10::SymInt classes = scores.sym_size(-1);
  const c10::SymInt lowest = is_transducer() ? -classes : 0;
  TORCH_SYM_CHECK(lowest.sym_le(blank) & classes.sym_gt(blank), op, ": expected blank to be in [",
                  lowest, ", ", classes, "), but got ", blank);

  for (const Argument indices : {Argument{"targets", &targets},
                                 {signature.lengths, &input_lengths},
                                 {"target_lengths", &target_lengths}}) {
    if (!indices.tensor->defined()) {
      continue;
    }
    check_index_dtype(op, indices.name, *indices.tensor);
    if (!indices.tensor->is_cpu()) {
      check_same_device(op, indices, {signature.scores, &scores});
    }
    if (indices.tensor != &targets) {
      check_shape(op, indices, {sequences()});
    }
  }
  const bool may_concatenate = &signature == &kCtc;
  if (is_transducer()) {
    TORCH_SYM_CHECK(scores.sym_size(2).sym_gt(0), op, ": expected logits to have shape ",
                    signature.shape, ", but got ", scores.sym_sizes());
    check_shape(op, {"targets", &targets}, {sequences(), scores.sym_size(2) - 1});
  } else if (!may_concatenate || !is_concatenated()) {
    TORCH_SYM_CHECK(targets.dim() == 2 ? targets.sym_size(0).sym_eq(sequences()) : false, op,
                    ": expected targets to have shape (", sequences(), ", U)",
                    may_concatenate ? " or be concatenated" : "", ", but got ",
                    targets.sym_sizes());
  }
}

NodeStrides Arguments::node_strides(const at::Tensor& tensor) const {
  return {tensor.stride(signature.sequence_dim), tensor.stride(1 - signature.sequence_dim),
          is_transducer() ? tensor.stride(2) : 0};
}

NodeRows Arguments::node_rows(const at::Tensor& tensor, void* data) const {
  return {data, tensor.scalar_type(), node_strides(tensor), tensor.stride(-1)};
}

Preparation::Preparation(const Arguments& arguments, Needs needs) {
  Lattices& all = stage_.all;
  const Signature& signature = arguments.signature;
  const at::Tensor& scores = arguments.scores;
  const int64_t count = arguments.sequences().expect_int();
  const int64_t frames = arguments.frames().expect_int();
  const int64_t capacity = arguments.targets.size(-1);
  const int64_t classes = scores.size(-1);
  // Within these, places in a lattice fit an int, and sizes of tables an int64.
  const double columns = 1.0 * (capacity + kSpareSlots) * (arguments.is_concatenated() ? 1 : count);
  TORCH_CHECK(std::max({frames, capacity, classes}) < 1 << 30 && columns * (frames + 1) <= 0x1p48,
              signature.op,
              ": expected fewer than 2^30 frames, labels and classes, and at most 2^48 pairs of a "
              "frame and a label, but got shapes ",
              scores.sizes(), " and ", arguments.targets.sizes());
  all = {.device = scores.device(),
         .is_transducer = arguments.is_transducer(),
         .is_concatenated = arguments.is_concatenated(),
         .count = count,
         .frames = static_cast<int>(frames),
         .capacity = static_cast<int>(capacity),
         .classes = static_cast<int>(classes),
         .blank = static_cast<int>(arguments.blank + (arguments.blank < 0 ? classes : 0)),
         .scores = arguments.node_rows(scores, const_cast<void*>(scores.const_data_ptr()))};
  const int longest =
      check_lengths(signature.op, signature.lengths, arguments.input_lengths, all.frames);
  const int most =
      check_lengths(signature.op, "target_lengths", arguments.target_lengths, all.capacity);
  all.most_cells = (all.is_transducer ? most : std::min(most, longest)) + 1;
  check_labels(arguments, all, needs.allows_blank);

  const at::Tensor targets = on_device(arguments, "targets", arguments.targets);
  const at::Tensor input_lengths = on_device(arguments, signature.lengths, arguments.input_lengths);
  const at::Tensor target_lengths =
      on_device(arguments, "target_lengths", arguments.target_lengths);
  const at::Tensor ends = all.is_concatenated ? target_lengths.cumsum(0) : at::Tensor();

  const int64_t ints = all.columns();
  const int64_t masks = needs.masks ? count * all.masks_per_sequence() : 0;
  const auto bytes = static_cast<int64_t>(count * sizeof(Lattice) + masks * sizeof(GroupMask) +
                                          (needs.groups ? 4 : 1) * ints * sizeof(int));
  const at::Tensor memory = at::empty({bytes}, scores.options().dtype(at::kByte));
  all.each = static_cast<Lattice*>(memory.mutable_data_ptr());
  auto* const first_mask = reinterpret_cast<GroupMask*>(all.each + count);
  all.masks = needs.masks ? first_mask : nullptr;
  all.labels = reinterpret_cast<int*>(first_mask + masks);
  if (needs.groups) {
    all.sorted = all.labels + ints;
    all.places = all.sorted + ints;
    all.group_ends = all.places + ints;
  }
  stage_.given = {labels_in(targets), indices_in(input_lengths), indices_in(target_lengths),
                  indices_in(ends), needs.allows_blank};
  kept_ = {targets, input_lengths, target_lengths, ends, memory};
}

void run(c10::Device device, const AnyStage& stage) {
  at::native::aten_ops_lattice_stage_stub(device.type(), device, stage);
}

}  // namespace aten_ops::native::alignment
