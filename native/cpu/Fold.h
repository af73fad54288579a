#pragma once

#include <algorithm>
#include <bit>

#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

inline constexpr int64_t kLeaf = 32;

// Four chains hide the latency of `combine`.
template <typename T, typename Term, typename Combine>
C10_ALWAYS_INLINE Vec<T> fold_leaf(int64_t begin, int64_t end, T identity, const Term& term,
                                   const Combine& combine) {
  std::array<Vec<T>, 4> partial;
  partial.fill(identity);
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
[[gnu::flatten, gnu::noinline]] Vec<T> fold_leaves(int64_t count, T identity, const Term term,
                                                   const Combine combine) {
  // Like the digits of a binary counter: each finished leaf merges with the subtrees of its size.
  alignas(Vec<T>) std::array<T, 64 * kLanes<T>> subtrees;
  int depth = 0;
  for (int64_t leaf = 0;; ++leaf) {
    const int64_t end = std::min(count, (leaf + 1) * kLeaf);
    Vec<T> value = fold_leaf(leaf * kLeaf, end, identity, term, combine);
    for (int merges = end == count ? depth : std::countr_one(static_cast<uint64_t>(leaf));
         merges > 0; --merges) {
      value = combine(Vec<T>::loadu(&subtrees[--depth * kLanes<T>]), value);
    }
    if (end == count) {
      return value;
    }
    value.store(&subtrees[depth++ * kLanes<T>]);
  }
}

// Combines term(0) ... term(count - 1) pairwise above short leaves, so that the error of a sum
// grows only with the logarithm of its length.
template <typename T, typename Term, typename Combine>
Vec<T> fold(int64_t count, T identity, const Term& term, const Combine& combine) {
  // The few terms of a short row do not repay a call.
  if (count > kLeaf / 4) {
    return fold_leaves(count, identity, term, combine);
  }
  Vec<T> value(identity);
  for (int64_t i = 0; i < count; ++i) {
    value = combine(value, term(i));
  }
  return value;
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
