#include <ATen/Parallel.h>

#include "dispatch/Types.h"
#include "native/Coefficients.h"
#include "native/IntMath.h"
#include "native/Rows.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// Vectors in a strip. Each output takes a pass over the inputs' strips, which stay in L1 meanwhile.
constexpr int kStripVectors = 8;

template <typename scalar_t>
class Combination {
  using T = at::opmath_type<scalar_t>;

 public:
  static constexpr int64_t kStrip = kStripVectors * kLanes<T>;

  Combination(const Rows& rows, const at::TensorBase& coefficients)
      : coefficients_(coefficients),
        output_step_(rows.steps[0]),
        input_step_(rows.steps[1]),
        output_stride_(rows.dims[0].strides[0] / kBytes),
        input_stride_(rows.dims[0].strides[1] / kBytes) {}

  // `count` positions along the fastest dimension.
  void run(const Row& first, int64_t count) const {
    for (int64_t done = 0; done < count; done += kStrip) {
      auto* output = first.operand<scalar_t>(0) + done * output_stride_;
      const auto* input = first.operand<const scalar_t>(1) + done * input_stride_;
      if (count - done >= kStrip && output_stride_ == 1 && input_stride_ == 1) {
        combine_strip(output, input);
      } else {
        combine_strided(output, input, std::min(kStrip, count - done));
      }
    }
  }

 private:
  static constexpr int64_t kBytes = sizeof(scalar_t);

  void combine_strip(scalar_t* output, const scalar_t* input) const {
    for (int64_t i = 0; i < coefficients_.m; ++i) {
      std::array<Vec<T>, kStripVectors> sums;
      sums.fill(T(0));
      for (int64_t j = 0; j < coefficients_.n; ++j) {
        const Vec<T> coefficient(static_cast<T>(*coefficients_.at(i, j)));
#pragma GCC unroll kStripVectors
        for (int v = 0; v < kStripVectors; ++v) {
          sums[v] = at::vec::fmadd(coefficient,
                                   load_widened(input + j * input_step_ + v * kLanes<T>), sums[v]);
        }
      }
#pragma GCC unroll kStripVectors
      for (int v = 0; v < kStripVectors; ++v) {
        store_narrowed(output + i * output_step_ + v * kLanes<T>, sums[v]);
      }
    }
  }

  void combine_strided(scalar_t* output, const scalar_t* input, int64_t count) const {
    for (int64_t i = 0; i < coefficients_.m; ++i) {
      std::array<T, kStrip> sums{};
      for (int64_t j = 0; j < coefficients_.n; ++j) {
        const auto coefficient = static_cast<T>(*coefficients_.at(i, j));
        for (int64_t k = 0; k < count; ++k) {
          sums[k] += coefficient * static_cast<T>(input[j * input_step_ + k * input_stride_]);
        }
      }
      for (int64_t k = 0; k < count; ++k) {
        output[i * output_step_ + k * output_stride_] = static_cast<scalar_t>(sums[k]);
      }
    }
  }

  Coefficients<scalar_t> coefficients_;
  int64_t output_step_;
  int64_t input_step_;
  int64_t output_stride_;
  int64_t input_stride_;
};

}  // namespace

void linear_combination(const Rows& rows, const at::TensorBase& coefficients) {
  dispatch_floating(rows.dtypes[0], [&]<typename scalar_t>() {
    const Combination<scalar_t> combination(rows, coefficients);
    // Threads meet at whole strips, so their number does not move an element to the other loop.
    constexpr int64_t kTask = 16 * Combination<scalar_t>::kStrip;
    const int64_t line = rows.dims[0].size;
    const int64_t tasks_per_line = ceil_div(line, kTask);
    const int64_t grain =
        ceil_div(4 * kGrainElements, std::min(line, kTask) * coefficients.numel());
    at::parallel_for(0, rows.count() / line * tasks_per_line, grain,
                     [&](int64_t begin, int64_t end) {
                       for (int64_t task = begin; task < end; ++task) {
                         const int64_t start = task % tasks_per_line * kTask;
                         combination.run({rows.locate(task / tasks_per_line * line + start)},
                                         std::min(kTask, line - start));
                       }
                     });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
