#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <tuple>

namespace aten_ops::native::chain {

// The four tensors of scores, or a direction or gradient for each. Those absent are undefined.
using Scores = std::array<at::Tensor, 4>;
enum Score : uint8_t { kEmissions, kTransitions, kStart, kEnd };
using ScoresTuple = std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor>;

// From tensors or optional ones.
template <typename... Tensors>
Scores scores_of(const Tensors&... tensors) {
  return {std::optional<at::Tensor>(tensors).value_or(at::Tensor())...};
}

// What every chain operator takes, checked. It works on symbolic sizes.
struct Arguments {
  const char* op;
  Scores scores;
  at::Tensor lengths;
  std::optional<at::IntArrayRef> offsets;  // with them, the transitions are bands

  Arguments(const char* name, const at::Tensor& emissions, const at::Tensor& transitions,
            const std::optional<at::Tensor>& start, const std::optional<at::Tensor>& end,
            const std::optional<at::Tensor>& given_lengths,
            at::OptionalIntArrayRef given_offsets = {});

  const at::Tensor& emissions() const { return scores[kEmissions]; }

  // The leading `count` of the sizes B, T and S. One sequence has no B.
  c10::SymIntArrayRef shape(int count) const;

  // For a further argument with those sizes, and the device of the emissions.
  void check_like(const char* name, const at::Tensor& tensor, c10::SymIntArrayRef sizes,
                  at::ScalarType dtype) const;
  void check_direction(const Scores& direction) const;

  at::Tensor empty(int count, std::optional<at::ScalarType> dtype = {}) const;
  Scores empty_gradients(c10::ArrayRef<bool> wanted) const;

 private:
  void check_bands() const;
};

}  // namespace aten_ops::native::chain
