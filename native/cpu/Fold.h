#pragma once

#include <algorithm>
#include <bit>

#include "native/cpu/Math.h"
#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

inline constexpr int64_t kLeaf = 32;

// `value` in every lane of a vector, or of each in an array of them.
template <typename Vectors, typename T>
Vectors filled(T value) {
  return componentwise([=](const auto& /*any*/) { return Vec<T>(value); }, Vectors{});
}

// Four chains hide the latency of `combine`.
template <typename T, typename Term, typename Combine>
C10_ALWAYS_INLINE auto fold_leaf(int64_t begin, int64_t end, T identity, const Term& term,
                                 const Combine& combine) {
  const auto none = filled<decltype(term(0))>(identity);
  std::array partial{none, none, none, none};
  for (; begin + 4 <= end; begin += 4) {
    partial[0] = combine(partial[0], term(begin));
    partial[1] = combine(partial[1], term(begin + 1));
    partial[2] = combine(partial[2], term(begin + 2));
    partial[3] = combine(partial[3], term(begin + 3));
  }
  for (; begin < end; ++begin) {
    partial[3] = combine(partial[3], term(begin));
  }
  return combine(combine(partial[0], partial[1]), combine(partial[2], partial[3]));
}

template <typename T, typename Term, typename Combine>
[[gnu::flatten, gnu::noinline]] auto fold_leaves(int64_t count, T identity, const Term term,
                                                 const Combine combine) {
  // Like the digits of a binary counter: each finished leaf merges with the subtrees of its size.
  using Value = decltype(term(0));
  alignas(Value) std::array<std::byte, 64 * sizeof(Value)> storage;  // as vectors would be zeroed
  auto* const subtrees = reinterpret_cast<Value*>(storage.data());
  int depth = 0;
  for (int64_t leaf = 0;; ++leaf) {
    const int64_t end = std::min(count, (leaf + 1) * kLeaf);
    Value value = fold_leaf(leaf * kLeaf, end, identity, term, combine);
    for (int merges = end == count ? depth : std::countr_one(static_cast<uint64_t>(leaf));
         merges > 0; --merges) {
      value = combine(subtrees[--depth], value);
    }
    if (end == count) {
      return value;
    }
    subtrees[depth++] = value;
  }
}

// Combines term(0) ... term(count - 1) pairwise above short leaves, so that the error of a sum
// grows only with the logarithm of its length.
template <typename T, typename Term, typename Combine>
auto fold(int64_t count, T identity, const Term& term, const Combine& combine) {
  // The few terms of a short row do not repay a call.
  if (count > kLeaf / 4) {
    return fold_leaves(count, identity, term, combine);
  }
  auto value = filled<decltype(term(0))>(identity);
  for (int64_t i = 0; i < count; ++i) {
    value = combine(value, term(i));
  }
  return value;
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
