#pragma once

#include "native/exp/Exponentials.h"
#include "native/exp/Triangular.h"
#include "native/exp/Upkeep.h"

// The work on large matrices that is neither a product nor a sum, a line or an element at a time.
namespace aten_ops::native {

template <typename scalar_t, typename T = typename c10::scalar_value_type<scalar_t>::type>
using NumberOf = Number<T, c10::is_complex<scalar_t>::value, false>;

// See LinePatternsKernel. Of an ordinary matrix, this reads only a few entries.
template <typename N, typename Walker = WholeLine>
C10_HOST_DEVICE int line_pattern(const N* matrices, int side, int64_t line, Walker walker = {}) {
  const auto i = static_cast<int>(line % side);
  const Matrix<const N> a{matrices + (line - i) * side, {side, 1}};
  PatternOfEntries found;
  for (int j = walker.first; j < i && !(found.has_lower && found.has_signs); j += walker.step) {
    found.add(*a.at(i, j), j - i);
  }
  for (int j = i + walker.first; j < side && !(found.has_upper && found.has_signs);
       j += walker.step) {
    found.add(*a.at(i, j), j - i);
  }
  const int pattern = walker.merge_bits(found.bits());
  using T = typename N::Real;
  const bool may_conserve = (pattern & kHasSigns) == 0 && a.at(i, i)->parts[0] <= 0;
  return pattern | (may_conserve && conserves<T>(a, side, i, walker) ? 0 : kRowLeaks) |
         (may_conserve && conserves<T>(a.transposed(), side, i, walker) ? 0 : kColumnLeaks);
}

// A contiguous batch of large matrices after `step` squarings, and what is done to it before the
// next. Each line or element is independent of the others.
template <typename scalar_t>
struct LargeSquaring {
  using N = NumberOf<scalar_t>;
  using T = typename N::Real;

  LargeSquarings work;

  template <typename Walker = WholeLine>
  C10_HOST_DEVICE void keep_up(int64_t line, Walker walker = {}) const {
    const ExpScaling scaling = work.scalings[line / work.side];
    const int left = scaling.squarings - work.step;
    const auto side = static_cast<int>(work.side);
    const auto i = static_cast<int>(line % work.side);
    const Matrix<N> x{static_cast<N*>(work.x) + (line - i) * work.side, {work.side, 1}};
    if (scaling.upkeep == Upkeep::Diagonal) {
      N& stored = static_cast<N*>(work.excesses)[line];
      N excess = stored;
      track_diagonal(x, side, i, excess, static_cast<T>(left), walker);
      walker.sync();
      if (walker.first == 0) {
        stored = excess;
      }
    } else if (is_due_to_normalize(scaling, left)) {
      normalize(scaling.upkeep == Upkeep::Rows ? x : x.transposed(), side, i, true, walker);
    }
  }

  C10_HOST_DEVICE void restore(int64_t element) const {
    const int64_t item = element / work.side / work.side;
    const int64_t i = element / work.side % work.side;
    const int64_t j = element % work.side;
    const ExpScaling scaling = work.scalings[item];
    const int left = scaling.squarings - work.step;
    const Triangular matrix{{static_cast<const N*>(work.arguments) + item * work.side * work.side,
                             {work.side, 1},
                             work.dtype},
                            scaling.triangles};
    if (is_due_to_restore(scaling, left) && matrix.knows(i, j)) {
      static_cast<N*>(work.x)[element].set_value(matrix.entry(i, j, left));
    }
  }
};

}  // namespace aten_ops::native
