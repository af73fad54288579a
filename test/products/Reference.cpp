#include "test/products/Reference.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/tensor.h>

#include "test/support/Table.h"

namespace aten_ops::test::reference {
namespace {

// The terms a[i, k] + b[k, j] of a product. Row i counts through the whole batch.
// They are added in `Sum`.
template <typename Sum = Real>
class Terms {
 public:
  Terms(const at::Tensor& a, const at::Tensor& b)
      : a_(a),
        b_(b.mT()),
        batch_(at::infer_size(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2))),
        rows_(a_.expand(batch_of(a.size(-2), a.size(-1)))),
        columns_(b_.expand(batch_of(b.size(-1), a.size(-1)))) {}

  std::vector<int64_t> out_shape() const { return batch_of(a_.size(-2), b_.size(-2)); }

  // Calls body(i, j, terms) for each output.
  template <typename Body>
  void for_each(const Body& body) const {
    std::vector<Real> terms(a_.size(-1));
    for (int64_t i = 0; i < rows_.rows(); ++i) {
      for (int64_t j = 0; j < b_.size(-2); ++j) {
        std::ranges::transform(rows_[i], columns_[column_of(i, j)], terms.begin(),
                               [](Sum x, Sum y) { return x + y; });
        body(i, j, terms);
      }
    }
  }

  // to_weights(terms) turns an output's terms into their weights, or says that it has none.
  template <typename ToWeights>
  std::array<Expected, 2> gradients(const at::Tensor& grad, double slack,
                                    const ToWeights& to_weights) const {
    const Table g(grad);
    const std::array<at::Tensor, 2> wholes{rows_.tensor(), columns_.tensor()};
    std::array<std::vector<Real>, 2> sums{std::vector<Real>(wholes[0].numel()),
                                          std::vector<Real>(wholes[1].numel())};
    auto magnitudes = sums;
    for_each([&](int64_t i, int64_t j, std::vector<Real>& weights) {
      const size_t count = to_weights(weights) ? weights.size() : 0;
      for (const int side : {0, 1}) {
        const int64_t line = side == 0 ? i : column_of(i, j);
        for (size_t k = 0; k < count; ++k) {
          sums[side][line * count + k] += weights[k] * g[i][j];
          magnitudes[side][line * count + k] += std::abs(weights[k] * g[i][j]);
        }
      }
    });
    const auto expected = [&](int side, const at::Tensor& operand) {
      const auto reduced = [&](const std::vector<Real>& values) {
        return at::tensor(std::vector<double>(values.begin(), values.end()), at::kDouble)
            .view_as(wholes[side])
            .sum_to_size(operand.sizes());
      };
      return Expected{reduced(sums[side]), 1e-4 * reduced(magnitudes[side]) + slack};
    };
    const Expected of_b = expected(1, b_);
    return {expected(0, a_), {of_b.values.mT(), of_b.bounds.mT()}};
  }

 private:
  std::vector<int64_t> batch_of(int64_t rows, int64_t columns) const {
    std::vector<int64_t> shape = batch_;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  }

  int64_t column_of(int64_t i, int64_t j) const { return i / a_.size(-2) * b_.size(-2) + j; }

  at::Tensor a_;
  at::Tensor b_;  // transposed
  std::vector<int64_t> batch_;
  Table rows_;
  Table columns_;
};

// Rounds float64 terms as an addition in `dtype` does. Returns the first NaN, else the first
// greatest.
int64_t round_and_choose(std::vector<Real>& terms, at::ScalarType dtype) {
  for (Real& term : terms) {
    term = dtype == at::kDouble ? term : static_cast<float>(term);
  }
  const auto nan = std::ranges::find_if(terms, [](Real term) { return std::isnan(term); });
  return (nan != terms.end() ? nan : std::ranges::max_element(terms)) - terms.begin();
}

}  // namespace

Expected log_matmul(const at::Tensor& a, const at::Tensor& b) {
  const Terms terms(a, b);
  const Table out = Table::of_shape(terms.out_shape());
  terms.for_each([&](int64_t i, int64_t j, std::vector<Real>& each) {
    out[i][j] = static_cast<double>(log_sum_exp(each));
  });
  return {out.tensor(), 3e-5 + 0x1p-21 * out.tensor().abs()};
}

std::array<Expected, 2> log_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b) {
  const double largest =
      grad.numel() == 0 ? 0 : as_double(grad).abs().nan_to_num(0, 0).max().item<double>();
  return Terms(a, b).gradients(grad, 1e-7 * largest, [](std::vector<Real>& each) {
    const Real max = max_of(each);
    if (max == -INFINITY) {
      return false;
    }
    const Real sum = exponentiate(each, max);
    for (Real& term : each) {
      term /= sum;
    }
    return true;
  });
}

std::pair<Expected, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b) {
  const Terms<double> terms(a, b);
  const Table values = Table::of_shape(terms.out_shape());
  const Table indices = Table::of_shape(terms.out_shape());
  terms.for_each([&](int64_t i, int64_t j, std::vector<Real>& each) {
    const int64_t best = round_and_choose(each, a.scalar_type());
    values[i][j] = static_cast<double>(each[best]);
    indices[i][j] = static_cast<double>(best);
  });
  return {{values.tensor(), values.tensor().new_zeros({})}, indices.tensor().to(at::kLong)};
}

std::array<Expected, 2> max_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b) {
  return Terms<double>(a, b).gradients(grad, 0, [&](std::vector<Real>& each) {
    const int64_t best = round_and_choose(each, a.scalar_type());
    const bool is_possible = each[best] != -INFINITY;
    std::ranges::fill(each, 0);
    each[best] = 1;
    return is_possible;
  });
}

}  // namespace aten_ops::test::reference
