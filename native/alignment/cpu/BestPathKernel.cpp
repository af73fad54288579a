#include <vector>

#include "dispatch/Types.h"
#include "native/alignment/BestPath.h"
#include "native/alignment/SweepPlan.h"
#include "native/alignment/cpu/Kernels.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/cpu/SimdTeam.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

using alignment::Cells;
using alignment::Moves;
using alignment::PathScore;

// Two scores for each cell, in planes so that loops over the cells are vectorised.
template <typename T>
struct ScorePairs {
  T* data;
  int64_t pitch;

  PathScore<T> get(int which, int64_t cell) const {
    return {data[2 * which * pitch + cell], data[(2 * which + 1) * pitch + cell]};
  }

  void set(int which, int64_t cell, const PathScore<T>& score) const {
    data[2 * which * pitch + cell] = score.high;
    data[(2 * which + 1) * pitch + cell] = score.low;
  }
};

template <typename scalar_t>
class PathFinder {
  using T = at::opmath_type<scalar_t>;
  using Score = PathScore<T>;

 public:
  PathFinder(const alignment::PathCall& call, int64_t b, int period)
      : writer_{call, b, call.all.each[b]},
        lattice_(writer_.lattice),
        period_(period),
        periods_(lattice_.has_paths() ? static_cast<int>(ceil_div(lattice_.steps, period)) : 0),
        pitch_(lattice_.labels + 3),
        scores_((periods_ + 2) * 4 * pitch_),
        emissions_(pitch_),
        choices_(period * (period + 1)) {}

  [[gnu::flatten]] void run() {
    const bool is_found = periods_ > 0 && sweep();
    auto state = 2 * static_cast<unsigned>(lattice_.labels);
    for (int index = periods_ - 1; is_found && index >= 0; --index) {
      const alignment::Window window(index, period_, lattice_, state);
      for (int step = window.begin; step < window.end; ++step) {
        const Cells reaching{window.first_cell + step - window.begin, static_cast<int>(state / 2)};
        advance<true>(step, reaching, kept(index), kept(index), window.place(step, 0));
      }
      state = window.trace(choices_.data(), state,
                           [&](int step, unsigned each) { writer_.write_state(step, each); });
    }
    for (int t = is_found ? lattice_.frames : 0; t < writer_.call.all.frames; ++t) {
      writer_.write_none(t, has_nan_);
    }
  }

 private:
  // The states at the start of a period. Before them lies room for the moves that are taken.
  ScorePairs<T> kept(int index) { return {&scores_[(index + 1) * 4 * pitch_ + 1], pitch_}; }

  // Tells whether there is a best path.
  bool sweep() {
    kept(0).set(0, 0, Score::one());
    kept(0).set(1, 0, Score::one());
    kept(-1).set(1, -1, Score::zero());
    for (int step = 0; step < lattice_.steps; ++step) {
      const int index = step / period_;
      advance<false>(step, {-1, lattice_.labels}, kept(step % period_ == 0 ? index : index + 1),
                     kept(index + 1), 0);
    }
    return !has_nan_ && kept(periods_).get(0, lattice_.labels).high > -kInfinity<T>;
  }

  // Takes the moves of `cells`, which gives the next states of all but the first of them.
  template <bool Chooses>
  void advance(int step, const Cells& cells, const ScorePairs<T> from, const ScorePairs<T> to,
               int first_choice) {
    const alignment::Lattices& all = writer_.call.all;
    const int* const labels = all.labels_of(lattice_);
    const scalar_t* const row = writer_.row(step);
    const int64_t stride = all.scores.step;
    const int64_t first = std::max(cells.first, lattice_.live(step).first);
    const int64_t last = std::min(cells.last, lattice_.live(step).last);
    T* const emissions = emissions_.data();
    for (int64_t u = first; u <= last; ++u) {
      emissions[u] = static_cast<T>(row[labels[u] * stride]) * alignment::kPathScale<T>;
    }
    const T blank = alignment::path_move<T>(row[all.blank * stride]);

    const ScorePairs<T> taken = kept(-1);
    const SimdTeam team;
    const auto is_nan = [=](int64_t i) { return emissions[first + i] < kInfinity<T> ? 0 : 1; };
    has_nan_ |= !Chooses && (!(blank < kInfinity<T>) || team.sum(last - first + 1, is_nan) > 0);
    team.for_each(last - first + 1, [=](int64_t i) {
      taken.set(0, first + i, from.get(0, first + i) * blank);
      taken.set(1, first + i, from.get(1, first + i) * emissions[first + i]);
    });
    taken.set(0, last + 1, Score::zero());
    taken.set(1, last + 1, Score::zero());

    int* const choices = choices_.data();
    const auto next = [=](int64_t u) {
      const Moves<Score> own{taken.get(0, u), taken.get(1, u)};
      const Score passed = taken.get(1, u - 1);
      const bool skips = labels[u - 1] != labels[u];
      const auto states = alignment::Ctc::advance(own, passed, skips);
      to.set(0, u, states[0]);
      to.set(1, u, states[1]);
      if constexpr (Chooses) {
        choices[first_choice + u] = choices_of(own, passed, skips);
      }
    };
    const int64_t begin = std::max(cells.first + 1, lattice_.live(step + 1).first);
    const int64_t end = std::min(cells.last, lattice_.live(step + 1).last) + 1;
    team.for_each(end - begin, [=](int64_t i) { next(begin + i); });
  }

  alignment::PathWriter<scalar_t> writer_;
  alignment::Lattice lattice_;
  int period_;
  int periods_;
  int64_t pitch_;
  std::vector<T> scores_;
  std::vector<T> emissions_;
  std::vector<int> choices_;  // bytes would make vectors longer than most windows
  bool has_nan_ = false;
};

}  // namespace

void best_paths(const alignment::PathCall& call) {
  constexpr int64_t kGrainPathCells = 4096;
  const alignment::Lattices& all = call.all;
  const int period =
      alignment::choose_sweep_plan("forced_align", {false, all.count, all.frames, all.most_cells})
          .period;
  const int64_t grain = ceil_div(kGrainPathCells, int64_t{all.frames} * all.most_cells);
  dispatch_floating(all.scores.dtype, [&]<typename scalar_t>() {
    parallel_for(all.count, grain, [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) {
        PathFinder<scalar_t>(call, b, period).run();
      }
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
