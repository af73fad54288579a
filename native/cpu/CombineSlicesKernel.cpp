#include <ATen/core/TensorBase.h>

#include <cstring>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/core/Matrix.h"
#include "native/core/Parallel.h"
#include "native/core/Rows.h"
#include "native/cpu/Convert.h"
#include "native/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// Twelve sums, three vectors of input and a coefficient fill the registers of AVX2.
constexpr int kHeight = 4;
constexpr int kVectors = 3;
// A task is a strip of positions for a block of outputs, and takes its terms a block at a time.
constexpr int64_t kStripVectors = 16 * kVectors;
constexpr int64_t kSumRows = 128;
constexpr int64_t kTerms = 128;
// More slices than the cache has ways may evict each other, so they go through a buffer.
constexpr int64_t kMaxSlicesInPlace = 8;

// Unsigned lanes, which wrap. at::vec has only plain loops for those, at a tenth of the speed.
template <typename T>
struct Words {
  using Lanes [[gnu::vector_size(sizeof(Vec<T>))]] = T;

  Lanes lanes;

  Words() = default;
  explicit Words(T value) : lanes(Lanes{} + value) {}

  static Words loadu(const T* source) {
    Words words;
    std::memcpy(&words.lanes, source, sizeof(Lanes));
    return words;
  }
  void store(T* target) const { std::memcpy(target, &lanes, sizeof(Lanes)); }

  friend Words operator+(Words a, const Words& b) {
    a.lanes += b.lanes;
    return a;
  }
  friend Words fmadd(const Words& a, const Words& b, Words c) {
    c.lanes += a.lanes * b.lanes;
    return c;
  }
};

// Rows of sums or of their terms.
template <typename T>
struct RowBuffer {
  T* data;
  int64_t pitch;

  RowBuffer from(int64_t row, int64_t column) const { return {data + row * pitch + column, pitch}; }
};

template <int Height, typename T>
[[gnu::flatten, gnu::noinline]] void combine_tile(RowBuffer<T> outputs, RowBuffer<const T> inputs,
                                                  const T* coefficients, int64_t terms,
                                                  bool accumulates) {
  using V = std::conditional_t<std::is_integral_v<T>, Words<T>, Vec<T>>;
  std::array<std::array<V, kVectors>, Height> sums;
  const auto for_each_sum = [](const auto& body) {
    unrolled<Height>([&](auto i) { unrolled<kVectors>([&](auto v) { body(i, v); }); });
  };
  for_each_sum([&](auto i, auto v) { sums[i][v] = V(T{}); });
  for (int64_t j = 0; j < terms; ++j) {
    for_each_sum([&](auto i, auto v) {
      sums[i][v] = fmadd(V(coefficients[i * kTerms + j]),
                         V::loadu(inputs.from(j, v * kLanes<T>).data), sums[i][v]);
    });
  }
  for_each_sum([&](auto i, auto v) {
    T* target = outputs.from(i, v * kLanes<T>).data;
    (accumulates ? sums[i][v] + V::loadu(target) : sums[i][v]).store(target);
  });
}

// One thread's tasks. A complex output is two rows of sums, from the real and from the imaginary
// parts of its coefficients.
template <typename scalar_t>
class Combiner {
  using Sum = SumOf<scalar_t>;
  using T = RealOf<scalar_t>;
  static constexpr int64_t kReals = kParts<scalar_t>;

 public:
  static constexpr int64_t kStrip = kStripVectors * kLanes<T> / kReals;
  static constexpr int64_t kOutputs = kSumRows / kReals;

  // Few strips are of about one width, so that the threads have equal shares.
  static int64_t strip_for(int64_t positions) {
    const int64_t count = std::max<int64_t>(positions, 1);
    return round_up(ceil_div(count, ceil_div(count, kStrip)), kTileWidth / kReals);
  }

  Combiner(const Rows& rows, const at::TensorBase& coefficients)
      : rows_(rows),
        matrix_(matrix_of<scalar_t>(coefficients)),
        outputs_(coefficients.size(0)),
        terms_(coefficients.size(1)) {}

  void run(int64_t first_position, int64_t first_output) {
    const int64_t positions = std::min(strip_, rows_.count() - first_position);
    const int64_t outputs = std::min(kOutputs, outputs_ - first_output);
    find_segments(first_position, positions);
    const bool writes_in_place = kReals == 1 && is_in_place(0, outputs);
    const RowBuffer<T> sums =
        writes_in_place ? in_place<T>(0, first_output) : RowBuffer<T>{sums_, kPitch};
    for (int64_t first_term = 0; first_term < terms_; first_term += kTerms) {
      const int64_t terms = std::min(kTerms, terms_ - first_term);
      load_coefficients(first_output, outputs, first_term, terms);
      const RowBuffer<const T> inputs = is_in_place(1, terms)
                                            ? in_place<const T>(1, first_term)
                                            : load_inputs(first_term, terms, positions);
      for (int64_t k = 0; k < positions * kReals; k += kTileWidth) {
        for (int64_t i = 0; i < outputs * kReals;) {
          const bool is_whole = i + kHeight <= outputs * kReals;
          (is_whole ? combine_tile<kHeight, T>
                    : combine_tile<1, T>)(sums.from(i, k), inputs.from(0, k),
                                          coefficients_ + i * kTerms, terms, first_term > 0);
          i += is_whole ? kHeight : 1;
        }
      }
    }
    if (!writes_in_place) {
      store_outputs(first_output, outputs, positions);
    }
  }

 private:
  static constexpr int64_t kTileWidth = kVectors * kLanes<T>;
  static constexpr int64_t kPitch =
      kStrip * kReals + 2 * kLanes<T>;  // spreads the rows over the cache

  // Positions that are evenly spaced in memory.
  struct Segment {
    Row first;
    int64_t offset;  // in the strip
    int64_t count;
  };

  void find_segments(int64_t first_position, int64_t positions) {
    const int64_t line = rows_.dims[0].size;
    segments_.clear();
    for (int64_t offset = 0; offset < positions; offset += segments_.back().count) {
      const int64_t position = first_position + offset;
      segments_.push_back(
          {{rows_.locate(position)}, offset, std::min(positions - offset, line - position % line)});
    }
  }

  int64_t stride(int operand) const {
    return rows_.dims[0].strides[operand] / static_cast<int64_t>(sizeof(scalar_t));
  }

  scalar_t* start(const Segment& segment, int operand, int64_t slice) const {
    return segment.first.template operand<scalar_t>(operand) + slice * rows_.steps[operand];
  }

  bool is_in_place(int operand, int64_t slices) const {
    return !kNeedsConversion<scalar_t> && segments_[0].count == strip_ && stride(operand) == 1 &&
           slices <= kMaxSlicesInPlace;
  }

  template <typename Value>
  RowBuffer<Value> in_place(int operand, int64_t slice) const {
    return {reinterpret_cast<Value*>(start(segments_[0], operand, slice)),
            rows_.steps[operand] * kReals};
  }

  void load_coefficients(int64_t first_output, int64_t outputs, int64_t first_term, int64_t terms) {
    const std::pair block{first_output, first_term};
    if (std::exchange(loaded_block_, block) == block) {
      return;
    }
    for (int64_t i = 0; i < outputs; ++i) {
      const auto* row = reinterpret_cast<const typename c10::scalar_value_type<scalar_t>::type*>(
          matrix_.at(first_output + i, first_term));
      for (int64_t part = 0; part < kReals; ++part) {
        convert_run(row + part, matrix_.strides.column * kReals,
                    coefficients_ + (i * kReals + part) * kTerms, 1, terms);
      }
    }
  }

  RowBuffer<const T> load_inputs(int64_t first_term, int64_t terms, int64_t positions) const {
    for (int64_t j = 0; j < terms; ++j) {
      T* row = inputs_ + j * kPitch;
      for (const Segment& segment : segments_) {
        convert_run(start(segment, 1, first_term + j), stride(1),
                    reinterpret_cast<Sum*>(row) + segment.offset, 1, segment.count);
      }
      // Idle lanes compute on zeros: stale values could be denormal, and slow.
      std::fill(row + positions * kReals, row + round_up(positions * kReals, kTileWidth), T{});
    }
    return {inputs_, kPitch};
  }

  void store_outputs(int64_t first_output, int64_t outputs,
                     [[maybe_unused]] int64_t positions) const {
    for (int64_t i = 0; i < outputs; ++i) {
      auto* row = reinterpret_cast<Sum*>(sums_ + i * kReals * kPitch);
      if constexpr (kReals == 2) {
        std::transform(
            row, row + positions, row + kPitch / kReals, row,
            [](const Sum& real, const Sum& imaginary) { return real + times_i(imaginary); });
      }
      for (const Segment& segment : segments_) {
        convert_run(row + segment.offset, 1, start(segment, 0, first_output + i), stride(0),
                    segment.count);
      }
    }
  }

  const Rows& rows_;
  Matrix<const scalar_t> matrix_;
  int64_t outputs_;
  int64_t terms_;
  int64_t strip_ = strip_for(rows_.count());
  c10::SmallVector<Segment, 4> segments_;
  std::pair<int64_t, int64_t> loaded_block_{-1, -1};
  T* inputs_ = thread_scratch<T>((kTerms + kSumRows) * kPitch + kSumRows * kTerms);
  T* sums_ = inputs_ + kTerms * kPitch;
  T* coefficients_ = sums_ + kSumRows * kPitch;
};

}  // namespace

void combine_slices(const Rows& rows, const at::TensorBase& coefficients) {
  dispatch_arithmetic(rows.dtypes[0], [&]<typename scalar_t>() {
    const int64_t strip = Combiner<scalar_t>::strip_for(rows.count());
    constexpr int64_t kOutputs = Combiner<scalar_t>::kOutputs;
    const int64_t blocks = ceil_div(coefficients.size(0), kOutputs);
    const int64_t grain = ceil_div(4 * kGrainElements * blocks, strip * coefficients.numel());
    parallel_for(ceil_div(rows.count(), strip) * blocks, grain, [&](int64_t begin, int64_t end) {
      Combiner<scalar_t> combiner(rows, coefficients);
      for (int64_t task = begin; task < end; ++task) {
        combiner.run(task / blocks * strip, task % blocks * kOutputs);
      }
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
