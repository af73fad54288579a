#include <c10/core/CPUAllocator.h>

#include <atomic>
#include <vector>

#include "dispatch/Types.h"
#include "native/chain/ChainPlan.h"
#include "native/chain/Work.h"
#include "native/chain/cpu/Kernels.h"
#include "native/core/Parallel.h"
#include "native/cpu/FlushDenormals.h"
#include "native/cpu/SimdTeam.h"

// A few states fill no vector, so here the vectors run along the rows, and each state has a plane.
// The numbers are plain float64. That is safe if all transitions lie within e^kWidestRange of each
// other: then so do the weights that arrive at the states of a step, and whatever underflows is
// nothing beside them. Emissions join the log-marginals as logarithms.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

using chain::kMaxFewStates;

constexpr double kWidestRange = 140;
constexpr int64_t kTileRows = 256;

// Knuth's two-sum keeps what each addition loses.
struct LongSum {
  double high = 0;
  double low = 0;

  void add(double term) {
    const double sum = high + term;
    low += rounding_of_sum(high, term, sum);
    high = sum;
  }
};

class FewStatesSolver {
  using Tile = std::array<std::array<double, kTileRows>, kMaxFewStates>;
  using Matrix = std::array<std::array<double, kMaxFewStates>, kMaxFewStates>;

 public:
  explicit FewStatesSolver(const chain::FewStates& call)
      : call_(call), chains_(call.chains), states_(call.chains.states) {}

  bool run() {
    if (!read_transitions()) {
      return false;
    }
    // A last row lets each row look at the next. The odd pitch spreads the planes over the cache.
    pitch_ = (chains_.rows() / 8 | 1) * 8 + 16;
    memory_ = c10::GetCPUAllocator()->allocate((3 * states_ + 2) * pitch_ * sizeof(double));
    std::atomic<bool> is_usual = true;
    for_each_tile([&](int64_t first, int64_t count) {
      if (!read_emissions(first, count)) {
        is_usual = false;
      }
    });
    if (!is_usual) {
      return false;
    }
    for (int64_t j = 0; j < states_; ++j) {
      emissions(j)[chains_.rows()] = backward(j)[chains_.rows()] = 0;
    }
    parallel_for(2 * chains_.sequences, ceil_div(4 * kTileRows, chains_.steps),
                 [&](int64_t begin, int64_t end) {
                   dispatch_width<1, 2, 3, 4, 5, 6, 7, kMaxFewStates>(
                       static_cast<int>(states_), [&]<int States>() { sweep<States>(begin, end); });
                 });
    std::vector<double> counts(ceil_div(chains_.rows(), kTileRows) * states_ * states_);
    for_each_tile([&](int64_t first, int64_t count) {
      finish(first, count, &counts[first / kTileRows * states_ * states_]);
    });
    const SerialTeam serial;
    call_.counts.write_row(serial, 0, states_ * states_, [&](int64_t entry) {
      LongSum sum;
      for (size_t i = entry; i < counts.size(); i += states_ * states_) {
        sum.add(counts[i]);
      }
      return (sum.high + sum.low) * weights_[entry / states_][entry % states_];
    });
    return true;
  }

 private:
  double* plane(int64_t index) const {
    return static_cast<double*>(memory_.get()) + index * pitch_;
  }
  // Over the row's largest.
  double* emissions(int64_t j) const { return plane(j); }
  // These two lack the row's own emission.
  double* forward(int64_t j) const { return plane(states_ + j); }
  double* backward(int64_t j) const { return plane(2 * states_ + j); }
  double* tops() const { return plane(3 * states_); }
  // What the backward step into a row was scaled by, or 0 if no step follows the row.
  double* scales() const { return plane(3 * states_ + 1); }

  template <typename Body>
  void for_each_tile(const Body& body) const {
    parallel_for(ceil_div(chains_.rows(), kTileRows), 4, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      for (int64_t first = begin * kTileRows; first < end * kTileRows; first += kTileRows) {
        body(first, std::min(kTileRows, chains_.rows() - first));
      }
    });
  }

  // Calls body(b, t, place, count, length) for each run of one sequence's rows in a tile.
  template <typename Body>
  void for_each_run(int64_t first, int64_t count, const Body& body) const {
    int64_t t = first % chains_.steps;
    for (int64_t b = first / chains_.steps, place = 0; place < count; ++b, t = 0) {
      const int64_t run = std::min(count - place, chains_.steps - t);
      body(b, t, place, run, chains_.length(b));
      place += run;
    }
  }

  bool read_transitions() {
    const auto score = [&](int64_t entry) {
      return call_.transitions(0, 0, entry / states_, entry % states_);
    };
    largest_ = SerialTeam{}.max(states_ * states_, score);
    for (int64_t entry = 0; entry < states_ * states_; ++entry) {
      const bool is_near = largest_ - score(entry) < kWidestRange && largest_ < kLargestScore;
      if (!is_near) {
        return false;
      }
      const double drop = score(entry) - largest_;
      weights_[entry / states_][entry % states_] =
          std::exp(drop) * (1 + rounding_of_sum(score(entry), -largest_, drop));
    }
    return true;
  }

  // Sets `drops` to the scores less their row's top, and padding's to 0.
  void read_scores(int64_t first, int64_t count, Tile& drops, double* row_tops) const {
    const SimdTeam team;
    const chain::Input& input = call_.scores.emissions.inputs[0];
    for_each_run(first, count,
                 [&](int64_t b, int64_t t, int64_t place, int64_t run, int64_t length) {
                   const int64_t live = std::clamp<int64_t>(length - t, 0, run);
                   input.visit(b, t, [&](const auto* scores) {
                     for (int64_t j = 0; j < states_; ++j) {
                       for (int64_t i = 0; i < live; ++i) {
                         drops[j][place + i] = scores[i * input.strides[1] + j * input.strides[3]];
                       }
                       std::fill_n(drops[j].data() + place + live, run - live, 0);
                     }
                   });
                 });
    std::fill_n(row_tops, count, -kInfinity<double>);
    for (int64_t j = 0; j < states_; ++j) {
      team.for_each(count, [&](int64_t i) {
        row_tops[i] = choose(drops[j][i] > row_tops[i], drops[j][i], row_tops[i]);
      });
    }
    for (int64_t j = 0; j < states_; ++j) {
      team.for_each(count, [&](int64_t i) { drops[j][i] -= row_tops[i]; });
    }
    // Only now, so that a large top does not round these away.
    const auto add = [&](const chain::Input& extra, int64_t b, int64_t i) {
      const double top =
          SerialTeam{}.max(states_, [&](int64_t j) { return drops[j][i] += extra(b, 0, 0, j); });
      for (int64_t j = 0; j < states_; ++j) {
        drops[j][i] -= top;
      }
      row_tops[i] += top;
    };
    for_each_run(first, count,
                 [&](int64_t b, int64_t t, int64_t place, int64_t run, int64_t length) {
                   if (t == 0 && length > 0) {
                     add(call_.scores.start.inputs[0], b, place);
                   }
                   if (t < length && length <= t + run) {
                     add(call_.scores.end.inputs[0], b, place + length - 1 - t);
                   }
                 });
  }

  // Tells whether each row is a distribution.
  [[gnu::flatten]] bool read_emissions(int64_t first, int64_t count) const {
    const SimdTeam team;
    Tile drops;
    double* const row_tops = tops() + first;
    read_scores(first, count, drops, row_tops);
    double unusual = 0;
    for (int64_t j = 0; j < states_; ++j) {
      double* const target = emissions(j) + first;
      unusual += team.sum(count, [&](int64_t i) {
        target[i] = Weight<0>::rough({{drops[j][i]}}).factor(0).value();
        return choose((drops[j][i] <= 0) & (row_tops[i] < kLargestScore), 0.0, 1.0);
      });
    }
    return unusual == 0;
  }

  template <int States>
  void sweep(int64_t begin, int64_t end) const {
    const FlushDenormals flush;
    for (int64_t track = begin; track < end; ++track) {
      track % 2 == 0 ? sweep<States, false>(track / 2) : sweep<States, true>(track / 2);
    }
  }

  template <int States, bool IsBackward>
  [[gnu::flatten]] void sweep(int64_t b) const {
    const int64_t length = chains_.length(b);
    const int64_t first = b * chains_.steps;
    const int64_t pitch = pitch_;
    double* const messages = IsBackward ? backward(0) : forward(0);
    const double* const own = emissions(0);
    std::array<std::array<double, States>, States> weights;
    for (int i = 0; i < States; ++i) {
      std::fill_n(messages + i * pitch + first + length, chains_.steps - length, 1);
      for (int j = 0; j < States; ++j) {
        weights[i][j] = IsBackward ? weights_[j][i] : weights_[i][j];
      }
    }
    std::fill_n(scales() + first + length, IsBackward ? chains_.steps - length : 0, 0);

    std::array<double, States> arriving;
    std::array<double, States> leaving{};
    arriving.fill(1);
    double scale = 0;
    int64_t exponents = 0;
    LongSum total;
    for (int64_t done = 0; done < length; ++done) {
      const int64_t row = first + (IsBackward ? length - 1 - done : done);
      if (done > 0) {
        arriving.fill(0);
        for (int i = 0; i < States; ++i) {
          for (int j = 0; j < States; ++j) {
            arriving[j] += leaving[i] * weights[i][j];
          }
        }
        const auto biased = std::bit_cast<int64_t>(arriving[0]) >> 52;
        scale = std::bit_cast<double>((2046 - biased) << 52);
        exponents += biased - 1023;
      }
      for (int j = 0; j < States; ++j) {
        const double message = arriving[j] * (done > 0 ? scale : 1);
        messages[j * pitch + row] = message;
        leaving[j] = message * own[j * pitch + row];
      }
      if constexpr (IsBackward) {
        scales()[row] = scale;
      } else {
        total.add(tops()[row]);
      }
    }
    if (!IsBackward && length > 0) {
      const SerialTeam serial;
      const Weight<0> last{{{serial.sum(States, [&](int64_t j) { return leaving[j]; })}},
                           static_cast<double>(exponents) * kOctave};
      total.add(static_cast<double>(length - 1) * largest_);
      total.add(last.log());
    }
    if (!IsBackward) {
      const SerialTeam serial;
      call_.log_partition.write_one(
          serial, b, std::isfinite(total.high) ? total.high + total.low : total.high);
    }
  }

  // Writes a tile's log-marginals, and its counts over their weights.
  [[gnu::flatten]] void finish(int64_t first, int64_t count, double* counts) const {
    const SimdTeam team;
    Tile values;
    Tile later;
    std::array<double, kTileRows> inverses{};
    for (int64_t j = 0; j < states_; ++j) {
      const double* const own = emissions(j) + first;
      const double* const before = forward(j) + first;
      const double* const after = backward(j) + first;
      team.for_each(count, [&](int64_t i) {
        values[j][i] = before[i] * own[i];
        later[j][i] = own[i + 1] * after[i + 1];
        inverses[i] += values[j][i] * after[i];
      });
    }
    team.for_each(count, [&](int64_t i) { inverses[i] = 1 / inverses[i]; });
    const double* const row_scales = scales() + first;
    for (int64_t from = 0; from < states_; ++from) {
      team.for_each(count, [&](int64_t i) { values[from][i] *= inverses[i] * row_scales[i]; });
      for (int64_t j = 0; j < states_; ++j) {
        counts[from * states_ + j] =
            team.sum(count, [&](int64_t i) { return values[from][i] * later[j][i]; });
      }
    }

    read_scores(first, count, values, later[0].data());
    for (int64_t j = 0; j < states_; ++j) {
      const double* const before = forward(j) + first;
      const double* const after = backward(j) + first;
      team.for_each(count, [&](int64_t i) {
        values[j][i] += Weight<0>{{{before[i] * inverses[i] * after[i]}}, 0}.log();
      });
    }
    call_.log_marginals.visit([&]<typename T>(T* target) {
      for_each_run(first, count,
                   [&](int64_t, int64_t t, int64_t place, int64_t run, int64_t length) {
                     for (int64_t i = place; i < place + run; ++i) {
                       for (int64_t j = 0; j < states_; ++j) {
                         target[(first + i) * states_ + j] =
                             t + i - place < length ? static_cast<T>(values[j][i]) : -kInfinity<T>;
                       }
                     }
                   });
    });
  }

  const chain::FewStates& call_;
  chain::Chains chains_;
  int64_t states_;
  double largest_ = 0;
  Matrix weights_{};  // of the transitions, over the largest
  int64_t pitch_ = 0;
  c10::DataPtr memory_;
};

}  // namespace

bool chain_few_states(const chain::FewStates& call) {
  return FewStatesSolver(call).run();
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
