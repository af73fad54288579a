#include "native/cpu/rows/Region.h"

#include <algorithm>

#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// A Region of known type. A const `scalar_t` makes it an input, which moves to the buffer, and else
// it is the output.
template <typename scalar_t, typename T, Direction Way>
struct TypedRegion {
  scalar_t* data;
  int64_t rows;
  int64_t row_stride;
  int64_t length;
  int64_t step;

  [[gnu::flatten, gnu::noinline]] void transfer(T* buffer, int64_t pitch) const {
    const TypedRegion self = *this;  // a copy that no store can alias
    if constexpr (Way == Direction::Along) {
      for (int64_t row = 0; row < self.rows; ++row) {
        self.transfer_along(self.data + row * self.row_stride, buffer + row * pitch);
      }
    } else {
      int64_t row = self.transfer_adjacent_rows(buffer, pitch);
      for (; row < self.rows; row += kWidth) {
        T* slice = buffer + row / kWidth * pitch;
        if (kIsInput && self.row_stride == self.length) {
          // The same rows of the next tile arrive while this one is worked on.
          const auto* next =
              reinterpret_cast<const char*>(self.data + (row + self.rows) * self.length);
          for (size_t byte = 0; byte < kWidth * self.length * sizeof(scalar_t); byte += 64) {
            __builtin_prefetch(next + byte);
          }
        }
        if (kIsInput && self.step == 0) {
          self.repeat_first(row, slice);
        } else {
          self.can_transpose(row) ? self.transfer_blocks(row, slice)
                                  : self.transfer_scalars(row, slice);
        }
      }
    }
  }

 private:
  static constexpr bool kIsInput = std::is_const_v<scalar_t>;
  static constexpr int64_t kWidth = kLanes<at::opmath_type<T>>;

  static void move_scalar(scalar_t* element, T* slot) {
    if constexpr (kIsInput) {
      *slot = static_cast<T>(*element);
    } else {
      *element = static_cast<scalar_t>(*slot);
    }
  }

  static void move_vector(scalar_t* elements, T* slots) {
    if constexpr (kIsInput) {
      store_narrowed(slots, load_widened(elements));
    } else {
      store_narrowed(elements, load_widened(slots));
    }
  }

  static void fill(T* slots, int64_t count, T value) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      slots[i] = value;
    }
  }

  void transfer_along(scalar_t* row, T* slice) const {
    if (kIsInput && step == 0) {
      fill(slice, length, static_cast<T>(*row));
      return;
    }
    if (step != 1) {
      for (int64_t j = 0; j < length; ++j) {
        move_scalar(row + j * step, slice + j);
      }
      return;
    }
    for (int64_t j = 0; j < length - kWidth; j += kWidth) {
      move_vector(row + j, slice + j);
    }
    move_vector(row + length - kWidth, slice + length - kWidth);
  }

  // Whole vectors of rows that lie side by side. Returns how many rows that was.
  int64_t transfer_adjacent_rows(T* buffer, int64_t pitch) const {
    // Each step lands on another page, where the hardware's prefetcher starts from nothing.
    constexpr int64_t kStepsAhead = 8;
    const int64_t vectors = row_stride == 1 ? rows / kWidth : 0;
    for (int64_t j = 0; vectors > 0 && j < length; ++j) {
      const int64_t ahead = std::min(j + kStepsAhead, length - 1);
      for (int64_t v = 0; v < vectors; ++v) {
        __builtin_prefetch(data + ahead * step + v * kWidth);
        move_vector(data + j * step + v * kWidth, buffer + v * pitch + j * kWidth);
      }
    }
    return vectors * kWidth;
  }

  // A block that is wider than its rows spills into the following ones. That is harmless if there
  // are no gaps, and those rows are in the region: they are written afterwards.
  bool can_transpose(int64_t row) const {
    const bool can_spill = row_stride == length && 2 * length >= kWidth && row + kWidth < rows;
    return step == 1 && row + kWidth <= rows && (length >= kWidth || can_spill);
  }

  // Square blocks, transposed in registers. The last one overlaps the one before it.
  void transfer_blocks(int64_t row, T* slice) const {
    for (int64_t next = 0; next < length; next += kWidth) {
      const int64_t j = std::max<int64_t>(std::min(next, length - kWidth), 0);
      std::array<T, kWidth * kWidth> block;
      if constexpr (!kIsInput) {
        at::vec::transpose_mxn<T, kWidth, kWidth>(slice + j * kWidth, kWidth, block.data(), kWidth);
      }
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kWidth; ++lane) {
        move_vector(data + (row + lane) * row_stride + j, &block[lane * kWidth]);
      }
      if constexpr (kIsInput) {
        at::vec::transpose_mxn<T, kWidth, kWidth>(block.data(), kWidth, slice + j * kWidth, kWidth);
      }
    }
  }

  // For an input that is expanded along its rows.
  void repeat_first(int64_t row, T* slice) const {
    TypedRegion{data, rows, row_stride, 1, step}.transfer_scalars(row, slice);
    const Vec<T> first = Vec<T>::loadu(slice);
    for (int64_t j = 1; j < length; ++j) {
      first.store(slice + j * kWidth);
    }
  }

  void transfer_scalars(int64_t row, T* slice) const {
    const int64_t lanes = std::min(kWidth, rows - row);
    if (kIsInput && lanes < kWidth) {
      // Idle lanes compute on zeros: stale values could be denormal, and slow.
      std::fill_n(slice, kWidth * length, T(0));
    }
    for (int64_t j = 0; j < length; ++j) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        move_scalar(data + (row + lane) * row_stride + j * step, slice + j * kWidth + lane);
      }
    }
  }
};

template <bool IsInput, typename T, Direction Way>
void transfer(const Region<T, Way>& region, T* buffer, int64_t pitch) {
  const auto as = [&]<typename scalar_t>() {
    using Element = std::conditional_t<IsInput, const scalar_t, scalar_t>;
    TypedRegion<Element, T, Way>{reinterpret_cast<Element*>(region.data), region.rows,
                                 region.row_stride, region.length, region.step}
        .transfer(buffer, pitch);
  };
  if (region.has_buffer_type()) {
    as.template operator()<T>();
  } else if constexpr (std::is_same_v<T, float>) {
    region.dtype == c10::kHalf ? as.template operator()<c10::Half>()
                               : as.template operator()<c10::BFloat16>();
  }
}

}  // namespace

template <typename T, Direction Way>
void Region<T, Way>::load(T* buffer, int64_t pitch) const {
  transfer<true>(*this, buffer, pitch);
}

template <typename T, Direction Way>
void Region<T, Way>::store(T* buffer, int64_t pitch) const {
  transfer<false>(*this, buffer, pitch);
}

template struct Region<c10::Half, Direction::Along>;
template struct Region<c10::BFloat16, Direction::Along>;
template struct Region<float, Direction::Along>;
template struct Region<float, Direction::Across>;
template struct Region<double, Direction::Along>;
template struct Region<double, Direction::Across>;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
