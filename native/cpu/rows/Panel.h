#pragma once

#include "native/core/IntMath.h"
#include "native/cpu/rows/Lanes.h"
#include "native/cpu/rows/Region.h"
#include "native/cpu/rows/Slice.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// One part of a tile, as one slice per row or per vector of rows. Operands that are not such slices
// of `Stored` already are brought into the cache as those. A 16-bit `Stored` is the type of them
// all. A thread has one panel at a time.
template <typename Stored, int Inputs, Direction Way>
class Panel {
  using T = at::opmath_type<Stored>;
  static constexpr int64_t kRowsPerSlice = Way == Direction::Along ? 1 : kLanes<T>;

 public:
  static int64_t slices_in(const Line& tile) { return ceil_div(tile.count, kRowsPerSlice); }

  static Lanes<T> lanes(const Line& tile, int64_t slice) {
    return {tile.take(slice * kRowsPerSlice, kRowsPerSlice)};
  }

  Panel(const Line& tile, const Rows& rows, int64_t start, int64_t length)
      : start_(start),
        length_(length),
        is_whole_(length == rows.length),
        target_(region(tile, rows, 0)) {
    const int64_t pitch = pitch_for(length);
    const int64_t buffer_size = slices_in(tile) * pitch;
    T* const scratch = thread_scratch<T>((Inputs + 1) * buffer_size + pitch);
    const auto buffer = [&](int64_t offset) { return reinterpret_cast<Stored*>(scratch + offset); };
    for (int i = 0; i < Inputs; ++i) {
      const auto source = region(tile, rows, 1 + i);
      if (source.is_in_place()) {
        inputs_[i] = {reinterpret_cast<const Stored*>(source.data),
                      source.row_stride * kRowsPerSlice, source.step};
      } else {
        source.load(buffer(i * buffer_size), pitch);
        inputs_[i] = {buffer(i * buffer_size), pitch};
      }
    }
    kept_ = scratch + Inputs * buffer_size;
    if (target_.is_in_place()) {
      output_ = {reinterpret_cast<Stored*>(target_.data), target_.row_stride * kRowsPerSlice,
                 target_.step};
    } else {
      // Results replace the first input, except along a row, whose last two vectors may overlap.
      output_ = {buffer(Way == Direction::Across ? 0 : Inputs * buffer_size + pitch), pitch};
    }
  }

  Slice<Stored, Inputs, Way> slice(int64_t index) const {
    std::array<Elements<const Stored, Way>, Inputs> inputs{};
    for (int i = 0; i < Inputs; ++i) {
      inputs[i] = inputs_[i].slice(index);
    }
    const Elements<Stored, Way> output = output_.slice(index);
    if constexpr (Way == Direction::Across) {
      // Kept terms wait where their results will be, which spares the cache.
      return {start_, length_, is_whole_, inputs, output, output};
    } else {
      return {start_, length_, is_whole_, inputs, output, {kept_}};
    }
  }

  void write_back() const {
    if (!target_.is_in_place()) {
      // From a copy. Were the panel's address to escape, each row would read its members again.
      Region<Stored, Way>(target_).store(output_.data, output_.pitch);
    }
  }

 private:
  template <typename Value>
  struct Buffer {
    Value* data = nullptr;
    int64_t pitch = 0;
    int64_t step = kRowsPerSlice;

    Elements<Value, Way> slice(int64_t index) const { return {data + index * pitch, step}; }
  };

  // Room for a whole transposed block, in an odd number of cache lines, so that the same position
  // in each slice does not fall into the same cache set.
  static int64_t pitch_for(int64_t length) {
    constexpr int64_t kLine = std::max<int64_t>(64 / sizeof(T), kLanes<T>);
    return (ceil_div(std::max(length, kLanes<T>) * kRowsPerSlice, kLine) | 1) * kLine;
  }

  Region<Stored, Way> region(const Line& tile, const Rows& rows, int operand) const {
    const c10::ScalarType dtype = rows.dtypes[operand];
    const int shift = std::countr_zero(c10::isReducedFloatingType(dtype) ? size_t{2} : sizeof(T));
    const int64_t step = rows.steps[operand];
    return {tile.first.data[operand] + (start_ * step << shift),
            dtype,
            tile.count,
            tile.strides[operand] >> shift,
            length_,
            step};
  }

  int64_t start_;
  int64_t length_;
  bool is_whole_;
  Region<Stored, Way> target_;
  std::array<Buffer<const Stored>, Inputs> inputs_;
  Buffer<Stored> output_;
  T* kept_ = nullptr;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
