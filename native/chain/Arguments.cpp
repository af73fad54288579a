#include "native/chain/Arguments.h"

#include <ATen/ops/empty.h>

#include "native/core/Checks.h"
#include "native/core/Targets.h"

namespace aten_ops::native::chain {
namespace {

constexpr std::array kNames{"emissions", "transitions", "start", "end"};

// Whether `tensor` ends in the sizes `trailing`, and has before them the first few of `leading`, or
// 1 in their place.
c10::SymBool fits(const at::Tensor& tensor, c10::SymIntArrayRef leading,
                  c10::SymIntArrayRef trailing) {
  const int64_t extra = tensor.dim() - std::ssize(trailing);
  if (extra < 0 || extra > std::ssize(leading)) {
    return false;
  }
  c10::SymBool all = true;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const c10::SymInt size = tensor.sym_size(dim);
    all = all & (dim < extra ? size.sym_eq(leading[dim]) | size.sym_eq(1)
                             : size.sym_eq(trailing[dim - extra]));
  }
  return all;
}

}  // namespace

Arguments::Arguments(const char* name, const at::Tensor& emissions, const at::Tensor& transitions,
                     const std::optional<at::Tensor>& start, const std::optional<at::Tensor>& end,
                     const std::optional<at::Tensor>& given_lengths,
                     at::OptionalIntArrayRef given_offsets)
    : op(name),
      scores(scores_of(emissions, transitions, start, end)),
      lengths(given_lengths.value_or(at::Tensor())),
      offsets(given_offsets ? std::optional(*given_offsets) : std::nullopt) {
  check_floating(op, "emissions", emissions.scalar_type());
  TORCH_CHECK(emissions.dim() == 2 || emissions.dim() == 3, op,
              ": expected emissions to have shape (B, T, S) or (T, S), but got ",
              emissions.sym_sizes());
  TORCH_SYM_CHECK(emissions.sym_size(-2).sym_gt(0), op,
                  ": expected emissions to have at least 1 step, but got shape ",
                  emissions.sym_sizes());
  check_countable(op, {"emissions", &emissions});
  check_countable(op, {"transitions", &transitions});

  const bool is_batch = emissions.dim() == 3;
  c10::SymDimVector leading(shape(2));
  leading.back() = leading.back() - 1;
  for (const Score score : {kTransitions, kStart, kEnd}) {
    const at::Tensor& tensor = scores[score];
    if (score != kTransitions && !tensor.defined()) {
      continue;
    }
    if (score == kTransitions && offsets) {
      check_bands();
      continue;
    }
    check_same_dtype_and_device(op, {kNames[score], &tensor}, {"emissions", &emissions});
    const bool is_matrix = score == kTransitions;
    const char* const matrices =
        is_batch ? "(S, S), (B, S, S) or (B, T - 1, S, S)" : "(S, S) or (T - 1, S, S)";
    const char* const vectors = is_batch ? "(S) or (B, S)" : "(S)";
    TORCH_SYM_CHECK(fits(tensor, is_matrix ? leading : shape(1),
                         c10::SymDimVector(is_matrix ? 2 : 1, emissions.sym_size(-1))),
                    op, ": expected ", kNames[score], " to have shape ",
                    is_matrix ? matrices : vectors, " for emissions of shape ",
                    emissions.sym_sizes(), ", but got ", tensor.sym_sizes(),
                    is_matrix && is_batch && tensor.dim() == 3
                        ? ". Beside a batch, the first of three dimensions counts the sequences: "
                          "matrices for the steps are (1, T - 1, S, S)"
                        : "");
  }

  if (lengths.defined()) {
    check_index_dtype(op, "lengths", lengths);
    if (!lengths.is_cpu()) {
      check_same_device(op, {"lengths", &lengths}, {"emissions", &emissions});
    }
    check_shape(op, {"lengths", &lengths}, shape(1));
  }
}

void Arguments::check_bands() const {
  const at::Tensor& bands = scores[kTransitions];
  check_same_dtype_and_device(op, {"bands", &bands}, {"emissions", &emissions()});
  const at::IntArrayRef given = offsets.value_or(at::IntArrayRef());
  std::vector<int64_t> sorted = given.vec();
  std::ranges::sort(sorted);
  TORCH_CHECK(!given.empty() && std::ranges::adjacent_find(sorted) == sorted.end(), op,
              ": expected one or more offsets that differ, but got ", given);
  TORCH_SYM_CHECK(fits(bands, shape(1), {std::ssize(given), emissions().sym_size(-1)}), op,
                  ": expected bands to have shape ",
                  emissions().dim() == 3 ? "(K, S) or (B, K, S)" : "(K, S)", " for ", given.size(),
                  " offsets and emissions of shape ", emissions().sym_sizes(), ", but got ",
                  bands.sym_sizes());
}

c10::SymIntArrayRef Arguments::shape(int count) const {
  return emissions().sym_sizes().slice(0, emissions().dim() - 3 + count);
}

void Arguments::check_like(const char* name, const at::Tensor& tensor, c10::SymIntArrayRef sizes,
                           at::ScalarType dtype) const {
  TORCH_CHECK(tensor.scalar_type() == dtype, op, ": expected ", name, " to be ", dtype,
              ", but got ", tensor.scalar_type());
  check_same_device(op, {name, &tensor}, {"emissions", &emissions()});
  check_shape(op, {name, &tensor}, sizes);
}

void Arguments::check_direction(const Scores& direction) const {
  for (size_t i = 0; i < scores.size(); ++i) {
    if (direction[i].defined()) {
      TORCH_CHECK(scores[i].defined(), op, ": expected no direction for ", kNames[i],
                  ", which is absent, but got one");
      check_like("a direction", direction[i], scores[i].sym_sizes(), emissions().scalar_type());
    }
  }
}

at::Tensor Arguments::empty(int count, std::optional<at::ScalarType> dtype) const {
  return at::empty_symint(shape(count),
                          emissions().options().dtype(dtype.value_or(emissions().scalar_type())));
}

Scores Arguments::empty_gradients(c10::ArrayRef<bool> wanted) const {
  Scores gradients;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (wanted[i]) {
      TORCH_CHECK(scores[i].defined(), op, ": expected no gradient to be wanted for ", kNames[i],
                  ", which is absent");
      gradients[i] = at::empty_symint(scores[i].sym_sizes(), emissions().options());
    }
  }
  return gradients;
}

}  // namespace aten_ops::native::chain
