#pragma once

#include "native/IntMath.h"
#include "native/cpu/rows/Region.h"
#include "native/cpu/rows/RowOp.h"
#include "native/cpu/rows/Slice.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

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
      : start_(start),
        length_(length),
        pitch_(pitch_for(length)),
        target_(region<typename Op::output_t>(tile, steps, 0)) {
    const int64_t buffer_size = slices_in(tile) * pitch_;
    T* const scratch = thread_scratch<T>(Op::kInputs * buffer_size + 2 * pitch_);
    for (int i = 0; i < Op::kInputs; ++i) {
      const auto source = region<const typename Op::input_t>(tile, steps, 1 + i);
      if (source.is_in_place()) {
        inputs_[i] = reinterpret_cast<const T*>(source.data);
      } else {
        source.transfer(scratch + i * buffer_size, pitch_);
        inputs_[i] = scratch + i * buffer_size;
      }
    }
    kept_ = scratch + Op::kInputs * buffer_size;
    // Results replace the first input, except along a row, whose last two vectors may overlap.
    T* const buffer = Way == Direction::Across ? scratch : kept_ + pitch_;
    output_ = target_.is_in_place() ? reinterpret_cast<T*>(target_.data) : buffer;
  }

  Slice<T, Op::kInputs, Way> slice(int64_t index) const {
    const int64_t offset = index * pitch_;
    auto inputs = inputs_;
    for (const T*& input : inputs) {
      input += offset;
    }
    return {start_, length_, inputs, output_ + offset, kept_};
  }

  void write_back() const {
    if (Op::kWritesRow && !target_.is_in_place()) {
      target_.transfer(output_, pitch_);
    }
  }

 private:
  // Room for a whole transposed block, in an odd number of cache lines, so that the same position
  // in each slice does not fall into the same cache set.
  static int64_t pitch_for(int64_t length) {
    constexpr int64_t kLine = std::max<int64_t>(64 / sizeof(T), kLanes<T>);
    return (ceil_div(std::max(length, kLanes<T>) * kRowsPerSlice, kLine) | 1) * kLine;
  }

  template <typename scalar_t>
  Region<scalar_t, Way> region(const Line& tile, const PerOperand<int64_t>& steps,
                               int operand) const {
    return {tile.first.operand<scalar_t>(operand) + start_ * steps[operand], tile.count,
            tile.strides[operand] / static_cast<int64_t>(sizeof(scalar_t)), length_,
            steps[operand]};
  }

  int64_t start_;
  int64_t length_;
  int64_t pitch_;
  Region<typename Op::output_t, Way> target_;
  std::array<const T*, Op::kInputs> inputs_{};
  T* output_ = nullptr;
  T* kept_ = nullptr;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
