#pragma once

#include <ATen/OpMathType.h>

#include <array>

#include "native/core/IntMath.h"
#include "native/losses/linear/Call.h"

namespace aten_ops::native {

// Adjacent entries of a matrix's row, which one load moves where the matrix allows it.
template <typename scalar_t>
struct alignas(16) RowPack {
  static constexpr int kWidth = 16 / sizeof(scalar_t);
  using T = at::opmath_type<scalar_t>;

  std::array<scalar_t, kWidth> entries;

  C10_DEVICE T operator[](int i) const { return static_cast<T>(entries[i]); }
};

template <typename scalar_t>
class PackedRows {
  using Pack = RowPack<scalar_t>;

 public:
  C10_DEVICE PackedRows(const AnyMatrix& matrix, int64_t width)
      : matrix_(matrix.as<scalar_t>()),
        width_(width),
        is_whole_(matrix.strides.column == 1 && (width | matrix.strides.row) % Pack::kWidth == 0 &&
                  reinterpret_cast<uintptr_t>(matrix.data) % sizeof(Pack) == 0) {}

  C10_DEVICE int64_t packs() const { return ceil_div(width_, Pack::kWidth); }
  C10_DEVICE bool is_whole() const { return is_whole_; }

  C10_DEVICE Pack load_whole(int64_t row, int64_t pack) const {
    return reinterpret_cast<const Pack*>(matrix_.at(row, 0))[pack];
  }

  // With zeros beyond the row.
  C10_DEVICE Pack load(int64_t row, int64_t pack) const {
    if (is_whole_) {
      return load_whole(row, pack);
    }
    Pack values;
    for (int i = 0; i < Pack::kWidth; ++i) {
      const int64_t column = pack * Pack::kWidth + i;
      values.entries[i] = column < width_ ? *matrix_.at(row, column) : scalar_t(0);
    }
    return values;
  }

  template <typename Value>
  C10_DEVICE void store(int64_t row, int64_t pack, const Value& value) const {
    Pack values;
    for (int i = 0; i < Pack::kWidth; ++i) {
      values.entries[i] = static_cast<scalar_t>(value(i));
    }
    if (is_whole_) {
      reinterpret_cast<Pack*>(matrix_.at(row, 0))[pack] = values;
      return;
    }
    for (int i = 0; i < Pack::kWidth; ++i) {
      if (const int64_t column = pack * Pack::kWidth + i; column < width_) {
        *matrix_.at(row, column) = values.entries[i];
      }
    }
  }

 private:
  Matrix<scalar_t> matrix_;
  int64_t width_;
  bool is_whole_;
};

}  // namespace aten_ops::native
