#pragma once

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/core/PlanLog.h"
#include "native/cpu/rows/Lanes.h"
#include "native/softmax/SoftmaxBackward.h"

// The gradients of softmax and log_softmax have so little arithmetic that the row skeleton's work
// on a row, and its order of reading memory, take as long again. These loops serve the usual
// layouts.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// Rows: the result, the gradient, and the forward output. With `IsExpanded`, the gradient is the
// same in all lanes of a vector.
template <typename scalar_t, bool IsLog, bool IsExpanded>
class LeanBackward {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;
  using Op = SoftmaxBackward<V, T, T, IsLog>;
  static constexpr int64_t kWidth = kLanes<T>;
  static constexpr int64_t kRunVectors = 64;
  static constexpr int kStepsAtOnce = 4;

 public:
  explicit LeanBackward(const Rows& rows) : rows_(rows), op_(rows.dtypes[2]) {}

  // For softmax of adjacent elements, at least a vector of them.
  void run_along() const {
    for_each_run(ceil_div(kGrainElements, rows_.length), [&](const Line& line) {
      for (int64_t i = 0; i < line.count; ++i) {
        along(Operands(line.row(i)), rows_.length);
      }
    });
  }

  // For adjacent rows, at least a vector of them.
  void run_across() const {
    for_each_run(kRunVectors / 2 * kWidth, [&](const Line& line) { across(line); });
  }

 private:
  struct Operands {
    scalar_t* result;
    const scalar_t* grad;
    const scalar_t* output;

    explicit Operands(const Row& row)
        : result(row.operand<scalar_t>(0)),
          grad(row.operand<const scalar_t>(1)),
          output(row.operand<const scalar_t>(2)) {}

    V g(int64_t at) const {
      return IsExpanded ? V(static_cast<T>(*grad)) : load_widened(grad + at);
    }
    V y(int64_t at) const { return load_widened(output + at); }
  };

  // Runs have `size` rows. The last of a line also takes those that remain.
  template <typename Body>
  void for_each_run(int64_t size, const Body& body) const {
    const Batch::Dim& line = rows_.dims[0];
    const int64_t runs = std::max<int64_t>(line.size / size, 1);
    const int64_t grain = ceil_div(kGrainElements, line.size / runs * rows_.length);
    parallel_for(rows_.count() / line.size * runs, grain, [&](int64_t begin, int64_t end) {
      for (int64_t run = begin; run < end; ++run) {
        const int64_t first = run % runs * size;
        body(Line{{rows_.locate(run / runs * line.size + first)},
                  line.strides,
                  run % runs == runs - 1 ? line.size - first : size});
      }
    });
  }

  // A ragged end is covered by a vector that overlaps the one before it, with zeros for those y.
  template <typename Visit>
  static C10_ALWAYS_INLINE void for_each_once(Operands row, int64_t length, const Visit& visit) {
    int64_t at = 0;
    for (; at + 2 * kWidth <= length; at += 2 * kWidth) {
      visit(0, row.g(at), row.y(at));
      visit(1, row.g(at + kWidth), row.y(at + kWidth));
    }
    if (at + kWidth <= length) {
      visit(0, row.g(at), row.y(at));
      at += kWidth;
    }
    if (const int64_t last = length - kWidth; at < length) {
      const V is_new = V::arange(T(0), T(1)) >= V(static_cast<T>(at - last));
      visit(1, row.g(last) & is_new, row.y(last) & is_new);
    }
  }

  C10_ALWAYS_INLINE void along(const Operands row, const int64_t length) const {
    const auto write = [&](const auto& value) {
      for (int64_t at = 0; at < length - kWidth; at += kWidth) {
        store_narrowed(row.result + at, value(row.g(at), row.y(at)));
      }
      const int64_t last = length - kWidth;
      store_narrowed(row.result + last, value(row.g(last), row.y(last)));
    };
    std::array sums{V(0), V(0)};
    std::array tops{V(0), V(0)};
    for_each_once(row, length, [&](int chain, const V& g, const V& y) {
      sums[chain] = at::vec::fmadd(g, y, sums[chain]);
      tops[chain] = Max{}(tops[chain], y);
    });
    const V terms = reduce_lanes(sums[0] + sums[1], Plus{});
    if (!any_of(Max{}(tops[0], tops[1]) > V(Op::kLeastPeak))) {
      write([&](const V& g, const V& y) { return Op::plain(g, y, terms); });
      return;
    }
    std::array shares{V(0), V(0), V(0)};
    for_each_once(row, length, [&](int /*chain*/, const V& g, const V& y) {
      shares = Plus{}(shares, Op::shares_of(g, y));
    });
    const auto all = [&](int i) { return reduce_lanes(shares[i], Plus{}); };
    const auto peak = op_.peak_of({terms, all(0), all(1), all(2)});
    write([&](const V& g, const V& y) { return peak.or_else(y, Op::plain(g, y, terms)); });
  }

  Operands at_step(const Line& line, int64_t j) const {
    Operands step(line.first);
    step.result += j * rows_.steps[0];
    step.grad += j * rows_.steps[1];
    step.output += j * rows_.steps[2];
    return step;
  }

  // Calls visit(v, at, steps) for each vector v of rows, which starts at row `at`, and a few steps
  // along them. That reads runs of memory, which the hardware can prefetch.
  template <int Steps = kStepsAtOnce, typename Visit>
  void sweep(const Line& line, const Visit& visit, int64_t j = 0) const {
    for (; j + Steps <= rows_.length; j += Steps) {
      const auto steps = each_component(std::make_index_sequence<Steps>(),
                                        [&](int64_t i) { return at_step(line, j + i); });
      for (int64_t v = 0; v * kWidth < line.count; ++v) {
        visit(v, std::min(v * kWidth, line.count - kWidth), steps);
      }
    }
    if constexpr (Steps > 1) {
      sweep<1>(line, visit, j);
    }
  }

  [[gnu::flatten]] void across(const Line line) const {
    const int64_t vectors = ceil_div(line.count, kWidth);
    std::array<typename Op::State, kRunVectors> states;
    std::fill_n(states.begin(), vectors, typename Op::State{V(0), V(0), V(0), V(0)});
    sweep(line, [&](int64_t v, int64_t at, const auto& steps) {
      auto state = states[v];
#pragma GCC unroll 4
      for (const Operands& step : steps) {
        const V g = step.g(at);
        const V y = step.y(at);
        const auto shares = Op::shares_of(g, y);
        state = {IsLog ? state.terms + g : at::vec::fmadd(g, y, state.terms),
                 state.other_terms + shares[0], state.peaks + shares[1], state.rest + shares[2]};
      }
      states[v] = state;
    });
    std::array<typename Op::Peak, kRunVectors> peaks;
    std::transform(states.begin(), states.begin() + vectors, peaks.begin(),
                   [&](const auto& state) { return op_.peak_of(state); });
    sweep(line, [&](int64_t v, int64_t at, const auto& steps) {
      const V terms = states[v].terms;
      const auto peak = peaks[v];
#pragma GCC unroll 4
      for (const Operands& step : steps) {
        const V y = step.y(at);
        store_narrowed(step.result + at, peak.or_else(y, Op::plain(step.g(at), y, terms)));
      }
    });
  }

  const Rows& rows_;
  Op op_;
};

// Returns whether the layout is one that it serves.
template <bool IsLog>
bool run_lean_backward(const Rows& rows) {
  // These bound the additions in a row, and so the error.
  constexpr int64_t kMostSteps = 256;
  constexpr int64_t kLeastRun = 16;  // in vectors
  bool is_served = false;
  dispatch_floating(rows.dtypes[2], [&]<typename scalar_t>() {
    constexpr int64_t kWidth = kLanes<at::opmath_type<scalar_t>>;
    const auto& [rows_in_line, strides] = rows.dims[0];
    const auto are_adjacent = [](const PerOperand<int64_t>& distances, int64_t unit) {
      return distances[0] == unit && distances[2] == unit &&
             (distances[1] == unit || distances[1] == 0);
    };
    // Along a row, the skeleton is as fast if there are conversions or exponentials to do.
    constexpr bool kHasAlong = !IsLog && sizeof(scalar_t) > 2;
    const bool is_along = kHasAlong && are_adjacent(rows.steps, 1) && kWidth <= rows.length &&
                          rows.length <= kMostSteps * kWidth;
    const bool is_across = rows.steps[2] > 1 && are_adjacent(strides, sizeof(scalar_t)) &&
                           rows_in_line >= kLeastRun * kWidth && rows.length <= kMostSteps;
    is_served = rows.dtypes[0] == rows.dtypes[2] && (is_along || is_across);
    if (!is_served) {
      return;
    }
    log_plan(IsLog ? "log_softmax_backward" : "softmax_backward",
             is_along ? "Lean along" : "Lean across", rows.count(), " x ", rows.length);
    dispatch_flag((is_along ? rows.steps : strides)[1] == 0, [&]<bool IsExpanded>() {
      const LeanBackward<scalar_t, IsLog, IsExpanded> kernel(rows);
      if (!is_along) {
        kernel.run_across();
      } else if constexpr (kHasAlong) {
        kernel.run_along();
      }
    });
  });
  return is_served;
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
