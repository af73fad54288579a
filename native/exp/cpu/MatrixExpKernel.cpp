#include <algorithm>
#include <span>
#include <vector>

#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/core/PlanLog.h"
#include "native/cpu/Convert.h"
#include "native/exp/Exponentials.h"
#include "native/exp/Rescaling.h"
#include "native/exp/Taylor.h"
#include "native/exp/Triangular.h"
#include "native/exp/Upkeep.h"
#include "native/exp/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// A matrix in each lane of the vectors, each at its own scaling.
template <typename T, bool IsComplex, bool IsDual>
class LaneExponentials {
  using V = Vec<T>;
  using N = Number<V, IsComplex, IsDual>;
  template <typename Value>
  using PerLane = std::array<Value, kLanes<T>>;

 public:
  explicit LaneExponentials(const Exponentials& work) : work_(work) {}

  void run(int64_t first) {
    lanes_ = std::min(kLanes<T>, work_.count() - first);
    // Locating divides, which takes long beside a tiny matrix.
    const Batch::Dim& line = work_.dims[0];
    for (int64_t lane = 0, place = first % line.size; lane < lanes_; ++lane, ++place) {
      if (lane == 0 || place == line.size) {
        data_[lane] = work_.locate(first + lane);
        place %= line.size;
      } else {
        std::ranges::transform(data_[lane - 1], line.strides, data_[lane].begin(), std::plus());
      }
    }
    with_stored_type<T, IsComplex>(dtype(), [&]<typename real_t>() { load<real_t>(); });
    find_patterns();
    rescalings_.clear();
    if (any_is_unusual_) {
      find_conserved();
      find_rescalings();
    }
    make_scaled_powers();
    evaluate_polynomial();
    undo_scaling();
    rescale(x_, -1);
    with_stored_type<T, IsComplex>(dtype(), [&]<typename real_t>() { store<real_t>(); });
  }

 private:
  c10::ScalarType dtype() const { return work_.dtypes[kExpResult]; }

  static T& at(N& number, int part, int64_t lane) {
    return reinterpret_cast<T*>(&number.parts[part])[lane];
  }

  static PerLane<T> lanes_of(const V& vector) {
    PerLane<T> values;
    vector.store(values.data());
    return values;
  }

  template <typename Value>
  static V vector_of(const Value& value) {
    PerLane<T> values;
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      values[lane] = value(lane);
    }
    return V::loadu(values.data());
  }

  template <typename real_t>
  void load() const {
    if (lanes_ < kLanes<T>) {
      std::fill_n(a_, size_, N::zero());
    }
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      for (int part = 0; part < N::kParts; ++part) {
        const int operand = kExpArgument + part / N::kReals;
        const auto* source =
            reinterpret_cast<const real_t*>(data_[lane][operand]) + part % N::kReals;
        const MatrixStrides strides = work_.strides[operand];
        for (int64_t i = 0; i < side_; ++i) {
          for (int64_t j = 0; j < side_; ++j) {
            at(a_[i * side_ + j], part, lane) =
                static_cast<T>(source[(i * strides.row + j * strides.column) * N::kReals]);
          }
        }
      }
    }
  }

  template <typename real_t>
  void store() const {
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      auto* target = reinterpret_cast<real_t*>(data_[lane][kExpResult]);
      for (int64_t i = 0; i < size_; ++i) {
        for (int part = 0; part < N::kReals; ++part) {
          target[i * N::kReals + part] = static_cast<real_t>(at(x_[i], N::kResult + part, lane));
        }
      }
      if (!is_finite(lane)) {
        std::fill_n(target, size_ * N::kReals, static_cast<real_t>(kNaN<T>));
      }
    }
  }

  // The lanes for which test(lane) holds.
  template <typename Test>
  V mask_of(const Test& test) const {
    return vector_of([&](int64_t lane) { return lane < lanes_ && test(lane) ? 1 : 0; }) > V(0);
  }

  Matrix<N> matrix(N* entries) const { return {entries, {side_, 1}}; }

  StoredMatrix stored(int64_t lane, ExpOperand operand) const {
    return {data_[lane][operand], work_.strides[operand], dtype()};
  }

  bool is_finite(int64_t lane) const { return halved_norms_[lane] < kInfinity<T>; }
  T norm(int64_t lane) const { return halved_norms_[lane] * halved<T>(-kNormHalvings); }

  void find_patterns() {
    V above(0);
    V below(0);
    V has_signs(0);
    V is_huge(0);
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < i; ++j) {
        const N& lower = a_[i * side_ + j];
        const N& upper = a_[j * side_ + i];
        below = below + lower.magnitude();
        above = above + upper.magnitude();
        has_signs = has_signs | (at::vec::clamp_max(lower.parts[0], upper.parts[0]) < V(0));
      }
    }
    for (int64_t i = 0; i < size_; ++i) {
      if constexpr (IsComplex) {
        has_signs = has_signs | (a_[i].parts[1] != V(0));
      }
      for (int part = N::kReals; part < N::kParts; ++part) {
        is_huge = is_huge | (a_[i].parts[part].abs() > V(kHugeDirection<T>));
      }
    }
    const PerLane<T> bits =
        lanes_of((V(kHasUpper) & (above != V(0))) + (V(kHasLower) & (below != V(0))) +
                 (V(kHasSigns) & has_signs) + (V(kHasHugeDirection) & is_huge) + V(kLeaks));
    halved_norms_ = norms(a_, halved<T>(kNormHalvings));
    any_is_unusual_ = false;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      patterns_[lane] = static_cast<int>(bits[lane]);
      any_is_unusual_ |= is_unusual(patterns_[lane], norm(lane));
    }
  }

  void find_conserved() {
    const V may_conserve = mask_of([&](int64_t lane) {
      return is_metzler(patterns_[lane]) && norm(lane) > kLeastNormToConserve;
    });
    for (const int leak : {kRowLeaks, kColumnLeaks}) {
      const Matrix<N> lines = leak == kRowLeaks ? matrix(a_) : matrix(a_).transposed();
      V all = may_conserve;
      for (int i = 0; i < side_ && any_of(all); ++i) {
        all = all & conserves<T>(lines, side_, i);
      }
      const PerLane<T> found = lanes_of(all & V(static_cast<T>(leak)));
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        patterns_[lane] ^= static_cast<int>(found[lane]);
      }
    }
  }

  void find_rescalings() {
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      if (is_finite(lane) && needs_rescaling(patterns_[lane], norm(lane), IsDual)) {
        rescalings_.emplace_back(
            lane, HostRescaling(side_, stored(lane, kExpArgument), stored(lane, kExpDirection),
                                needs_balancing(patterns_[lane], norm(lane))));
        patterns_[lane] |= rescalings_.back().second.pattern();
      }
    }
    if (!rescalings_.empty()) {
      rescale(a_, 1);
      halved_norms_ = norms(a_, halved<T>(kNormHalvings));
    }
  }

  void rescale(N* entries, int sign) const {
    for (const auto& [lane, rescaling] : rescalings_) {
      for (int64_t i = 0; i < size_; ++i) {
        for (int part = 0; part < N::kParts; ++part) {
          rescaling.apply(at(entries[i], part, lane), i / side_, i % side_, part >= N::kReals,
                          sign);
        }
      }
    }
  }

  // The 1-norm of `factor` times each matrix.
  PerLane<T> norms(const N* entries, T factor = 1) const {
    V greatest(0);
    for (int64_t j = 0; j < side_; ++j) {
      V sum(0);
      for (int64_t i = 0; i < side_; ++i) {
        sum = sum + entries[i * side_ + j].scaled(V(factor)).magnitude();
      }
      greatest = at::vec::maximum(greatest, sum);
    }
    return lanes_of(greatest);
  }

  void halve(N* entries, const PerLane<int>& counts, int power) const {
    const V factor = vector_of([&](int64_t lane) { return halved<T>(power * counts[lane]); });
    std::transform(entries, entries + size_, entries, [&](const N& x) { return x.scaled(factor); });
  }

  void make_scaled_powers() {
    PerLane<int> early{};
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      early[lane] = is_finite(lane) ? halvings_before_powers(halved_norms_[lane]) : 0;
    }
    halve(a_, early, 1);
    multiply(square_, a_, a_);
    multiply(cube_, square_, a_);
    const PerLane<T> second = norms(square_);
    const PerLane<T> third = norms(cube_);
    PerLane<int> late{};
    scalings_.fill({});
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      if (is_finite(lane)) {
        const T first = halved_norms_[lane] * halved<T>(early[lane] - kNormHalvings);
        const int needed = early[lane] + squarings_for(first, second[lane], third[lane]);
        scalings_[lane] = any_is_unusual_
                              ? scaling_for(patterns_[lane], norm(lane), needed, side_, IsDual)
                              : ExpScaling{needed};
        late[lane] = scalings_[lane].squarings - early[lane];
      }
    }
    halve(a_, late, 1);
    halve(square_, late, 2);
    halve(cube_, late, 3);
  }

  void evaluate_polynomial() {
    static constexpr Taylor<T> kTaylor;
    std::transform(cube_, cube_ + size_, x_,
                   [](const N& x) { return x.scaled(V(kTaylor.leading)); });
    for (int step = Taylor<T>::kSteps - 1; step >= 0; --step) {
      const auto& weights = kTaylor.weights[step];
      for (int64_t i = 0; i < size_; ++i) {
        x_[i].add_scaled(square_[i], V(weights[2]));
        x_[i].add_scaled(a_[i], V(weights[1]));
      }
      for (int64_t i = 0; i < side_; ++i) {
        N& entry = *matrix(x_).at(i, i);
        excesses_[i] = entry.value();
        entry.parts[0] = entry.parts[0] + V(weights[0]);
      }
      if (step > 0) {
        multiply(spare_, x_, cube_);
        std::swap(x_, spare_);
      }
    }
  }

  void undo_scaling() {
    const auto [least, largest] =
        std::ranges::minmax(std::span(scalings_).first(lanes_), {}, &ExpScaling::squarings);
    const int fewest = least.squarings;
    const int most = largest.squarings;
    const V squarings = vector_of([&](int64_t lane) { return scalings_[lane].squarings; });
    bool any_is_tracked = any_is_unusual_ && start_tracking();
    for (int step = 0;; ++step) {
      any_is_tracked = any_is_tracked && track_diagonals(squarings - V(step));
      if (any_is_unusual_) {
        mend(step);
      }
      if (step == most) {
        return;
      }
      multiply(spare_, x_, x_);
      std::swap(x_, spare_);
      if (step >= fewest) {
        const V is_done = squarings <= V(step);
        for (int64_t i = 0; i < size_; ++i) {
          unrolled<N::kParts>([&](auto part) {
            x_[i].parts[part] = V::blendv(x_[i].parts[part], spare_[i].parts[part], is_done);
          });
        }
      }
    }
  }

  bool start_tracking() const {
    const V is_tracked =
        mask_of([&](int64_t lane) { return scalings_[lane].upkeep == Upkeep::Diagonal; });
    for (int i = 0; i < side_; ++i) {
      excesses_[i].parts[0] = select(is_tracked, excesses_[i].parts[0], V(kInfinity<T>));
    }
    return any_of(is_tracked);
  }

  void mend(int step) const {
    if (std::ranges::any_of(scalings_, is_conserving)) {
      normalize_lines(matrix(x_), Upkeep::Rows, step);
      normalize_lines(matrix(x_).transposed(), Upkeep::Columns, step);
    }
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int left = scalings_[lane].squarings - step;
      if (is_due_to_restore(scalings_[lane], left)) {
        restore(lane, left);
      }
    }
  }

  bool track_diagonals(const V& left) const {
    bool goes_on = false;
    for (int i = 0; i < side_; ++i) {
      goes_on |= track_diagonal(matrix(x_), side_, i, excesses_[i], left);
    }
    return goes_on;
  }

  void normalize_lines(const Matrix<N>& lines, Upkeep upkeep, int step) const {
    const V is_due = mask_of([&](int64_t lane) {
      return scalings_[lane].upkeep == upkeep &&
             is_due_to_normalize(scalings_[lane], scalings_[lane].squarings - step);
    });
    for (int i = 0; i < side_ && any_of(is_due); ++i) {
      normalize(lines, side_, i, is_due);
    }
  }

  void restore(int64_t lane, int halvings) const {
    const Triangular known{stored(lane, kExpArgument), scalings_[lane].triangles};
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < side_; ++j) {
        if (known.knows(i, j)) {
          const Triangular::Complex value = known.entry(i, j, halvings);
          at(x_[i * side_ + j], N::kReals - 1, lane) = static_cast<T>(value.imag());
          at(x_[i * side_ + j], 0, lane) = static_cast<T>(value.real());
        }
      }
    }
  }

  // In tiles of eight vectors. One that passes the edge repeats the last row or column.
  [[gnu::flatten, gnu::noinline]] void multiply(N* result, const N* left, const N* right) const {
    constexpr int kHeight = 4 / N::kParts;
    constexpr int kWidth = 2;
    const int64_t side = side_;
    for (int64_t row = 0; row < side; row += kHeight) {
      for (int64_t column = 0; column < side; column += kWidth) {
        std::array<std::array<N, kWidth>, kHeight> sums;
        const auto for_each_sum = [&](const auto& body) {
          unrolled<kHeight>([&](auto i) {
            unrolled<kWidth>([&](auto j) {
              body(sums[i][j], std::min(row + i, side - 1), std::min(column + j, side - 1));
            });
          });
        };
        for_each_sum([](N& sum, int64_t /*i*/, int64_t /*j*/) { sum = N::zero(); });
        for (int64_t k = 0; k < side; ++k) {
          for_each_sum([&](N& sum, int64_t i, int64_t j) {
            sum.add_product(left[i * side + k], right[k * side + j]);
          });
        }
        for_each_sum([&](const N& sum, int64_t i, int64_t j) { result[i * side + j] = sum; });
      }
    }
  }

  const Exponentials& work_;
  int side_ = static_cast<int>(work_.side);
  int64_t size_ = work_.side * work_.side;
  N* a_ = reinterpret_cast<N*>(thread_scratch<T>((5 * size_ + side_) * N::kParts * kLanes<T>));
  N* square_ = a_ + size_;
  N* cube_ = square_ + size_;
  N* x_ = cube_ + size_;
  N* spare_ = x_ + size_;
  typename N::Value* excesses_ = reinterpret_cast<typename N::Value*>(spare_ + size_);
  int64_t lanes_ = 0;
  PerLane<PerOperand<char*>> data_{};
  PerLane<int> patterns_{};
  bool any_is_unusual_ = false;
  PerLane<T> halved_norms_{};
  PerLane<ExpScaling> scalings_{};
  std::vector<std::pair<int64_t, HostRescaling>> rescalings_;  // each with its lane
};

}  // namespace

void small_exp(const Exponentials& work) {
  log_plan("matrix_exp", "Lanes", work.count(), " of ", work.side, " x ", work.side);
  dispatch_number(work, [&]<typename T, bool IsComplex, bool IsDual>() {
    const int64_t grain = ceil_div(kGrainElements / 4, work.side * work.side * (work.side + 8));
    parallel_for(ceil_div(work.count(), kLanes<T>), grain, [&](int64_t begin, int64_t end) {
      LaneExponentials<T, IsComplex, IsDual> exponentials(work);
      for (int64_t group = begin; group < end; ++group) {
        exponentials.run(group * kLanes<T>);
      }
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
