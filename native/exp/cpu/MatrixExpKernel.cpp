#include <ATen/Parallel.h>
#include <ATen/core/TensorBase.h>

#include <span>

#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"
#include "native/cpu/Convert.h"
#include "native/exp/Exponentials.h"
#include "native/exp/Taylor.h"
#include "native/exp/Triangular.h"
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
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      data_[lane] = work_.locate(first + lane);
    }
    with_stored_type<T, IsComplex>(dtype(), [&]<typename real_t>() { load<real_t>(); });
    find_triangles();
    make_scaled_powers();
    evaluate_polynomial();
    undo_scaling();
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
      for (int64_t i = 0; i < size_ * N::kReals; ++i) {
        target[i] = static_cast<real_t>(
            is_finite_[lane] ? at(x_[i / N::kReals], N::kResult + i % N::kReals, lane)
                             : std::numeric_limits<T>::quiet_NaN());
      }
    }
  }

  void find_triangles() {
    V above(0);
    V below(0);
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < i; ++j) {
        below = below + a_[i * side_ + j].magnitude();
        above = above + a_[j * side_ + i].magnitude();
      }
    }
    const PerLane<T> upper = lanes_of(above);
    const PerLane<T> lower = lanes_of(below);
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      triangles_[lane] = (upper[lane] == 0 ? 0 : kHasUpper) | (lower[lane] == 0 ? 0 : kHasLower);
    }
  }

  // The 1-norm of `factor` times each matrix.
  PerLane<T> norms(const N* matrix, T factor = 1) const {
    V greatest(0);
    for (int64_t j = 0; j < side_; ++j) {
      V sum(0);
      for (int64_t i = 0; i < side_; ++i) {
        sum = sum + matrix[i * side_ + j].scaled(V(factor)).magnitude();
      }
      greatest = at::vec::maximum(greatest, sum);
    }
    return lanes_of(greatest);
  }

  void halve(N* matrix, const PerLane<int>& counts, int power) const {
    const V factor = vector_of([&](int64_t lane) { return halved<T>(power * counts[lane]); });
    std::transform(matrix, matrix + size_, matrix, [&](const N& x) { return x.scaled(factor); });
  }

  void make_scaled_powers() {
    const PerLane<T> halved_norms = norms(a_, halved<T>(kNormHalvings));
    PerLane<int> early{};
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      is_finite_[lane] = halved_norms[lane] < kInfinity<T>;
      early[lane] = is_finite_[lane] ? halvings_before_powers(halved_norms[lane]) : 0;
    }
    halve(a_, early, 1);
    multiply(square_, a_, a_);
    multiply(cube_, square_, a_);
    const PerLane<T> second = norms(square_);
    const PerLane<T> third = norms(cube_);
    PerLane<int> late{};
    squarings_.fill(0);
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const T first = halved_norms[lane] * halved<T>(early[lane] - kNormHalvings);
      late[lane] = is_finite_[lane] ? squarings_for(first, second[lane], third[lane]) : 0;
      squarings_[lane] = early[lane] + late[lane];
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
      for (int64_t i = 0; i < size_; i += side_ + 1) {
        x_[i].parts[0] = x_[i].parts[0] + V(weights[0]);
      }
      if (step > 0) {
        multiply(spare_, x_, cube_);
        std::swap(x_, spare_);
      }
    }
  }

  void undo_scaling() {
    const auto [fewest, most] = std::ranges::minmax(std::span(squarings_).first(lanes_));
    for (int step = 0;; ++step) {
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        if (triangles_[lane] != kHasBoth && step <= squarings_[lane]) {
          restore(lane, squarings_[lane] - step);
        }
      }
      if (step == most) {
        return;
      }
      multiply(spare_, x_, x_);
      std::swap(x_, spare_);
      if (step >= fewest) {
        const V is_done = vector_of([&](int64_t lane) { return squarings_[lane]; }) <= V(step);
        for (int64_t i = 0; i < size_; ++i) {
          unrolled<N::kParts>([&](auto part) {
            x_[i].parts[part] = V::blendv(x_[i].parts[part], spare_[i].parts[part], is_done);
          });
        }
      }
    }
  }

  void restore(int64_t lane, int halvings) const {
    const Triangular matrix{data_[lane][kExpArgument], work_.strides[kExpArgument], dtype(),
                            triangles_[lane]};
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < side_; ++j) {
        if (matrix.knows(i, j)) {
          const Triangular::Complex value = matrix.entry(i, j, halvings);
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
  int64_t side_ = work_.side;
  int64_t size_ = side_ * side_;
  N* a_ = reinterpret_cast<N*>(thread_scratch<T>(5 * size_ * N::kParts * kLanes<T>));
  N* square_ = a_ + size_;
  N* cube_ = square_ + size_;
  N* x_ = cube_ + size_;
  N* spare_ = x_ + size_;
  int64_t lanes_ = 0;
  PerLane<PerOperand<char*>> data_{};
  PerLane<int> triangles_{};
  PerLane<int> squarings_{};
  PerLane<bool> is_finite_{};
};

}  // namespace

void small_exp(const Exponentials& work) {
  log_plan("matrix_exp", "Lanes", work.count(), " of ", work.side, " x ", work.side);
  dispatch_number(work, [&]<typename T, bool IsComplex, bool IsDual>() {
    const int64_t grain = ceil_div(kGrainElements / 4, work.side * work.side * (work.side + 8));
    at::parallel_for(0, ceil_div(work.count(), kLanes<T>), grain, [&](int64_t begin, int64_t end) {
      LaneExponentials<T, IsComplex, IsDual> exponentials(work);
      for (int64_t group = begin; group < end; ++group) {
        exponentials.run(group * kLanes<T>);
      }
    });
  });
}

void restore_triangles(const at::TensorBase& x, const at::TensorBase& a,
                       const at::TensorBase& scalings, int step) {
  dispatch_inexact(x.scalar_type(), [&]<typename scalar_t>() {
    using T = at::opmath_type<scalar_t>;
    T* const results = x.mutable_data_ptr<T>();
    const T* const arguments = a.const_data_ptr<T>();
    const auto* const each = static_cast<const ExpScaling*>(scalings.const_data_ptr());
    at::parallel_for(0, x.numel(), kGrainElements,
                     [&, side = x.size(-1)](int64_t begin, int64_t end) {
                       for (int64_t index = begin; index < end; ++index) {
                         restore_element(results, arguments, each, side, step, index);
                       }
                     });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
