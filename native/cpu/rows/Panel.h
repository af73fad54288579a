#pragma once

#include "native/IntMath.h"
#include "native/cpu/rows/RowOp.h"
#include "native/cpu/rows/Slice.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// The elements of a tile's part in one operand, and their places in a buffer of slices.
template <typename scalar_t, Direction Way>
struct Region {
  using T = at::opmath_type<std::remove_const_t<scalar_t>>;
  static constexpr int64_t kWidth = kLanes<T>;

  scalar_t* data;
  int64_t rows;
  int64_t row_stride;
  int64_t length;
  int64_t step;

  // Calls move_vector or move_scalar with each element, or run of elements, and its buffer index.
  template <typename MoveVector, typename MoveScalar>
  void for_each(const MoveVector& move_vector, const MoveScalar& move_scalar) const {
    const auto [start, row_count, stride, count, spacing] = *this;
    if constexpr (Way == Direction::Along) {
      int64_t j = 0;
      for (; spacing == 1 && j + kWidth <= count; j += kWidth) {
        move_vector(start + j, j);
      }
      for (; j < count; ++j) {
        move_scalar(start + j * spacing, j);
      }
    } else {
      const int64_t vector_rows = stride == 1 ? row_count / kWidth * kWidth : 0;
      for (int64_t j = 0; vector_rows > 0 && j < count; ++j) {
        for (int64_t row = 0; row < vector_rows; row += kWidth) {
          move_vector(start + j * spacing + row, row * count + j * kWidth);
        }
      }
      for (int64_t row = vector_rows; row < row_count; ++row) {
        const int64_t first = row / kWidth * kWidth * count + row % kWidth;
        for (int64_t j = 0; j < count; ++j) {
          move_scalar(start + row * stride + j * spacing, first + j * kWidth);
        }
      }
    }
  }

  // Whether the operand already is what the buffer would be.
  bool is_in_place() const {
    return Way == Direction::Along && sizeof(scalar_t) == sizeof(T) && step == 1;
  }

  void copy_to(T* buffer) const {
    if (Way == Direction::Across && rows % kWidth != 0) {
      // Idle lanes compute on zeros: stale values could be denormal, and slow.
      std::fill_n(buffer + rows / kWidth * kWidth * length, kWidth * length, T(0));
    }
    for_each([=](scalar_t* from, int64_t at) { load_widened(from).store(buffer + at); },
             [=](scalar_t* from, int64_t at) { buffer[at] = static_cast<T>(*from); });
  }

  void copy_from(const T* buffer) const {
    for_each([=](scalar_t* to, int64_t at) { store_narrowed(to, Vec<T>::loadu(buffer + at)); },
             [=](scalar_t* to, int64_t at) { *to = static_cast<scalar_t>(buffer[at]); });
  }
};

// One part of a tile, brought into the cache in the compute type, as one slice per vector of rows.
// A thread has one panel at a time.
template <typename Op, Direction Way>
class Panel {
  using T = typename Op::opmath_t;
  static constexpr int64_t kRowsPerSlice = Way == Direction::Along ? 1 : kLanes<T>;

 public:
  static int64_t slices_in(const Line& tile) { return ceil_div(tile.count, kRowsPerSlice); }

  static Lanes<T> lanes(const Line& tile, int64_t slice) {
    return {tile.take(slice * kRowsPerSlice, kRowsPerSlice)};
  }

  Panel(const Line& tile, const PerOperand<int64_t>& steps, int64_t start, int64_t length)
      : start_(start), length_(length), target_(region<typename Op::output_t>(tile, steps, 0)) {
    const int64_t slice_size = round_up(length * kRowsPerSlice, kLanes<T>);
    const int64_t buffer_size = slices_in(tile) * slice_size;
    T* buffer = thread_scratch<T>((Op::kInputs + 1) * buffer_size + slice_size);
    for (int i = 0; i < Op::kInputs; ++i, buffer += buffer_size) {
      const auto source = region<const typename Op::input_t>(tile, steps, 1 + i);
      if (source.is_in_place()) {
        inputs_[i] = reinterpret_cast<const T*>(source.data);
      } else {
        source.copy_to(buffer);
        inputs_[i] = buffer;
      }
    }
    output_ = target_.is_in_place() ? reinterpret_cast<T*>(target_.data) : buffer;
    kept_ = buffer + buffer_size;
  }

  Slice<T, Op::kInputs, Way> slice(int64_t index) const {
    const int64_t offset = index * kRowsPerSlice * length_;
    auto inputs = inputs_;
    for (const T*& input : inputs) {
      input += offset;
    }
    return {start_, length_, inputs, output_ + offset, kept_};
  }

  void write_back() const {
    if (Op::kWritesRow && !target_.is_in_place()) {
      target_.copy_from(output_);
    }
  }

 private:
  template <typename scalar_t>
  Region<scalar_t, Way> region(const Line& tile, const PerOperand<int64_t>& steps,
                               int operand) const {
    return {tile.first.operand<scalar_t>(operand) + start_ * steps[operand], tile.count,
            tile.strides[operand] / static_cast<int64_t>(sizeof(scalar_t)), length_,
            steps[operand]};
  }

  int64_t start_;
  int64_t length_;
  Region<typename Op::output_t, Way> target_;
  std::array<const T*, Op::kInputs> inputs_{};
  T* output_ = nullptr;
  T* kept_ = nullptr;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
