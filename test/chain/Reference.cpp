#include "test/chain/Reference.h"

#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

namespace aten_ops::test::reference {
namespace {

using Path = std::vector<int64_t>;
constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// The sums over all sequences of grad times a probability, for the entries of one tensor of scores.
template <typename Real>
class Tally {
 public:
  // `shape` has the sizes B, T, S and S, each of which may be 1.
  Tally(const at::Tensor& scores, const at::DimVector& shape) {
    const at::Tensor given = scores.defined() ? scores.detach() : at::zeros(shape);
    values_ = given.cpu().to(at::kDouble).contiguous();
    data_ = values_.const_data_ptr<double>();
    std::ranges::copy(shape, sizes_.begin());
    sums_.resize(values_.numel());
    magnitudes_.resize(values_.numel());
  }

  int64_t index(int64_t b, int64_t t, int64_t i, int64_t j) const {
    return (((b % sizes_[0]) * sizes_[1] + t % sizes_[1]) * sizes_[2] + i) * sizes_[3] + j;
  }

  Real score(int64_t index) const { return data_[index]; }

  void add(int64_t index, Real term) {
    sums_[index] += term;
    magnitudes_[index] += std::abs(term);
  }

  // Terms may underflow in float32.
  Expected expected(double tolerance) const {
    return {as_tensor(sums_), as_tensor(magnitudes_) * tolerance + 1e-37};
  }

 private:
  at::Tensor as_tensor(const std::vector<Real>& sums) const {
    return at::tensor(std::vector<double>(sums.begin(), sums.end()), at::kDouble).view_as(values_);
  }

  at::Tensor values_;
  const double* data_;
  std::array<int64_t, 4> sizes_{};
  std::vector<Real> sums_, magnitudes_;
};

// The scores of one sequence, and what it adds to the gradients.
template <typename Real>
struct Sequence {
  std::span<Tally<Real>, 4> tallies;
  int64_t b, length, states;
  Real grad;

  // Calls visit(tally, index) for each score of being in state j at step t.
  template <typename Visit>
  void visit_state(int64_t t, int64_t j, const Visit& visit) const {
    visit(tallies[0], tallies[0].index(b, t, 0, j));
    if (t == 0) {
      visit(tallies[2], tallies[2].index(b, 0, 0, j));
    }
    if (t == length - 1) {
      visit(tallies[3], tallies[3].index(b, 0, 0, j));
    }
  }

  Real state(int64_t t, int64_t j) const {
    Real sum = 0;
    visit_state(t, j, [&](const Tally<Real>& tally, int64_t index) { sum += tally.score(index); });
    return sum;
  }

  // From step t to the next.
  Real move(int64_t t, int64_t i, int64_t j) const {
    return tallies[1].score(tallies[1].index(b, t, i, j));
  }

  void count_state(int64_t t, int64_t j, Real probability) const {
    visit_state(t, j,
                [&](Tally<Real>& tally, int64_t index) { tally.add(index, grad * probability); });
  }

  void count_move(int64_t t, int64_t i, int64_t j, Real probability) const {
    tallies[1].add(tallies[1].index(b, t, i, j), grad * probability);
  }

  Real score(const Path& path) const {
    Real sum = 0;
    for (int64_t t = 0; t < length; ++t) {
      sum += state(t, path[t]) + (t > 0 ? move(t - 1, path[t - 1], path[t]) : 0);
    }
    return sum;
  }

  // No partial sum of a path's score is larger.
  Real magnitude(const Path& path) const {
    Real sum = 0;
    for (int64_t t = 0; t < std::ssize(path); ++t) {
      visit_state(t, path[t], [&](const Tally<Real>& tally, int64_t index) {
        sum += std::abs(tally.score(index));
      });
      sum += t > 0 ? std::abs(move(t - 1, path[t - 1], path[t])) : 0;
    }
    return sum;
  }

  void count(const Path& path, Real probability) const {
    for (int64_t t = 0; t < std::ssize(path); ++t) {
      count_state(t, path[t], probability);
      if (t > 0) {
        count_move(t - 1, path[t - 1], path[t], probability);
      }
    }
  }
};

template <typename Real>
Real log_sum_exp(const std::vector<Real>& terms) {
  const Real top = std::ranges::max(terms);
  Real sum = 0;
  for (const Real term : terms) {
    sum += term == kImpossible ? 0 : std::exp(term - top);
  }
  return top + std::log(sum);
}

// A method counts each state and move with its probability, and returns the log-partition and the
// best path. That is empty if the sequence is impossible.
struct Enumeration {
  template <typename Real>
  static std::pair<Real, Path> solve(const Sequence<Real>& sequence) {
    // The last step is the most significant digit, so the first of the best paths wins a tie.
    std::vector<Path> paths;
    std::vector<Real> scores;
    for (int64_t number = 0; number < std::llround(std::pow(sequence.states, sequence.length));
         ++number) {
      Path& path = paths.emplace_back();
      for (int64_t rest = number; std::ssize(path) < sequence.length; rest /= sequence.states) {
        path.push_back(rest % sequence.states);
      }
      scores.push_back(sequence.score(path));
    }
    const Real total = log_sum_exp(scores);
    if (total == kImpossible) {
      return {total, {}};
    }
    for (size_t i = 0; i < paths.size(); ++i) {
      sequence.count(paths[i], std::exp(scores[i] - total));
    }
    return {total, paths[std::ranges::max_element(scores) - scores.begin()]};
  }
};

struct Recursion {
  template <typename Real>
  static std::pair<Real, Path> solve(const Sequence<Real>& sequence) {
    using Row = std::vector<Real>;
    const int64_t length = sequence.length;
    const auto each_state = [&](const auto& value) {
      Row row(sequence.states);
      for (int64_t i = 0; i < sequence.states; ++i) {
        row[i] = value(i);
      }
      return row;
    };
    const auto arrivals = [&](const std::vector<Row>& rows, int64_t t, int64_t j) {
      return t == 0 ? Row{0} : each_state([&](int64_t i) {
        return rows[t - 1][i] + sequence.move(t - 1, i, j);
      });
    };
    std::vector<Row> alpha(length);
    std::vector<Row> best(length);
    for (int64_t t = 0; t < length; ++t) {
      alpha[t] = each_state(
          [&](int64_t j) { return log_sum_exp(arrivals(alpha, t, j)) + sequence.state(t, j); });
      best[t] = each_state(
          [&](int64_t j) { return std::ranges::max(arrivals(best, t, j)) + sequence.state(t, j); });
    }
    const Real total = log_sum_exp(alpha.back());
    if (total == kImpossible) {
      return {total, {}};
    }

    // Going back, each step hands its probabilities to the one before, in proportion to the
    // arrivals.
    Row here = each_state([&](int64_t j) { return std::exp(alpha.back()[j] - total); });
    Path path(length);
    for (int64_t t = length - 1; t >= 0; --t) {
      const Row choices = t == length - 1 ? best[t] : arrivals(best, t + 1, path[t + 1]);
      path[t] = std::ranges::max_element(choices) - choices.begin();
      const Real all = std::reduce(here.begin(), here.end());
      Row before(sequence.states);
      for (int64_t j = 0; j < sequence.states; ++j) {
        sequence.count_state(t, j, here[j] / all);
        if (t == 0 || here[j] == 0) {
          continue;
        }
        const Row terms = arrivals(alpha, t, j);
        const Real sum = log_sum_exp(terms);
        for (int64_t i = 0; i < sequence.states; ++i) {
          const Real probability = here[j] / all * std::exp(terms[i] - sum);
          sequence.count_move(t - 1, i, j, probability);
          before[i] += probability;
        }
      }
      here = before;
    }
    return {total, path};
  }
};

template <typename Real>
std::array<Tally<Real>, 4> tallies_of(const Chain& chain) {
  const bool is_batch = chain.emissions.dim() == 3;
  const int64_t states = chain.emissions.size(-1);
  const auto shape_of = [&](const at::Tensor& scores, int64_t trailing) {
    at::DimVector shape{1, 1, trailing == 2 ? states : 1, states};
    for (int64_t dim = 0; scores.defined() && dim < scores.dim() - trailing; ++dim) {
      shape[dim + (is_batch ? 0 : 1)] = scores.size(dim);
    }
    return Tally<Real>(scores, shape);
  };
  return {shape_of(chain.emissions, 1), shape_of(chain.transitions, 2), shape_of(chain.start, 1),
          shape_of(chain.end, 1)};
}

template <typename Method, typename Real>
ChainResults solve(const Chain& chain, const at::Tensor& grad) {
  const int64_t steps = chain.emissions.size(-2);
  const at::Tensor grads = grad.detach().cpu().to(at::kDouble).reshape(-1);
  const at::Tensor lengths = chain.lengths.defined() ? chain.lengths.cpu().reshape(-1)
                                                     : at::full(grads.sizes(), steps, at::kLong);
  auto expectations = tallies_of<Real>(chain);
  auto indicators = tallies_of<Real>(chain);
  std::vector<double> totals;
  std::vector<double> best_scores;
  std::vector<double> magnitudes;
  Path best_paths;
  for (int64_t b = 0; b < grads.numel(); ++b) {
    Sequence<Real> sequence{expectations, b, lengths[b].item<int64_t>(), chain.emissions.size(-1),
                            grads[b].item<double>()};
    auto [total, path] = sequence.length > 0 ? Method::solve(sequence) : std::pair<Real, Path>{};
    sequence.tallies = indicators;
    sequence.count(path, 1);
    totals.push_back(static_cast<double>(total));
    best_scores.push_back(total == kImpossible ? kImpossible
                                               : static_cast<double>(sequence.score(path)));
    magnitudes.push_back(static_cast<double>(sequence.magnitude(path)));
    path.resize(steps, -1);
    best_paths.insert(best_paths.end(), path.begin(), path.end());
  }

  ChainResults results;
  const double drift = 1e-7 * static_cast<double>(steps);
  const at::Tensor total = at::tensor(totals, at::kDouble).view(grad.sizes());
  results.log_partition = {total, 3e-5 + 2e-6 * total.abs() + drift};
  for (size_t i = 0; i < 4; ++i) {
    results.gradients[i] = expectations[i].expected(1e-4);
    results.best_gradients[i] = indicators[i].expected(1e-6);
  }
  const bool is_moderate = (chain.transitions.abs() <= 10).all().item<bool>();
  const at::Tensor marginals =
      results.gradients[0].values / grads.view(grad.sizes()).unsqueeze(-1).unsqueeze(-1);
  results.marginals = {marginals, at::full({}, is_moderate ? 1e-4 : 1e-4 + drift, at::kDouble)};
  // The additions are in float64, so only there does each of them show.
  const at::Tensor best = at::tensor(best_scores, at::kDouble).view(grad.sizes());
  const at::Tensor rounded =
      chain.emissions.scalar_type() == at::kDouble
          ? at::tensor(magnitudes, at::kDouble).view(grad.sizes()) * (steps + 1)
          : best.abs() + 10;
  results.best_scores = {best, 0x1p-23 * rounded};
  results.best_paths =
      at::tensor(best_paths, at::kLong).view(marginals.sizes().slice(0, marginals.dim() - 1));
  return results;
}

}  // namespace

ChainResults enumerate_chain(const Chain& chain, const at::Tensor& grad) {
  return solve<Enumeration, long double>(chain, grad);
}

ChainResults recurse_chain(const Chain& chain, const at::Tensor& grad) {
  return chain.emissions.scalar_type() == at::kDouble ? solve<Recursion, long double>(chain, grad)
                                                      : solve<Recursion, double>(chain, grad);
}

}  // namespace aten_ops::test::reference
