#include "test/alignment/Reference.h"

#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "test/support/Table.h"

// A sequence becomes a graph of arcs, with nothing left of cells, steps or live ranges.
namespace aten_ops::test::reference {
namespace {

struct Arc {
  int64_t from;
  int64_t to;
  int64_t row;  // of the sequence's scores; an arc with -1 scores 0
  int64_t label;
};

// Arcs are sorted by `to`, and then by who wins a tie. Paths lead from vertex 0 to the last one.
struct Graph {
  std::vector<Arc> arcs;
  std::vector<int64_t> rows;  // that are not padding
  int64_t vertices = 1;
};

// Vertex 1 + t * states + s has emitted state s at frame t.
Graph ctc_graph(int64_t frames, const std::vector<int64_t>& labels, int64_t blank) {
  const int64_t states = 2 * std::ssize(labels) + 1;
  const auto label = [&](int64_t s) { return s % 2 == 0 ? blank : labels[s / 2]; };
  Graph graph{.arcs = {}, .rows = {}, .vertices = 2 + frames * states};
  for (int64_t t = 0; t < frames; ++t) {
    graph.rows.push_back(t);
    for (int64_t s = 0; s < states; ++s) {
      const int64_t to = 1 + t * states + s;
      if (t == 0 && s < 2) {
        graph.arcs.push_back({0, to, t, label(s)});
      }
      const int64_t furthest = s >= 2 && label(s) != label(s - 2) ? 2 : std::min<int64_t>(s, 1);
      for (int64_t back = 0; t > 0 && back <= furthest; ++back) {
        graph.arcs.push_back({to - states - back, to, t, label(s)});
      }
    }
  }
  const int64_t end = graph.vertices - 1;
  for (int64_t back = 1; back <= (labels.empty() ? 1 : frames > 0 ? 2 : 0); ++back) {
    graph.arcs.push_back({end - back, end, -1, 0});
  }
  return graph;
}

// Vertex t * cells + u has passed t frames and u labels.
Graph transducer_graph(int64_t frames, const std::vector<int64_t>& labels, int64_t blank,
                       int64_t rows_per_frame) {
  const int64_t cells = std::ssize(labels) + 1;
  Graph graph{.arcs = {}, .rows = {}, .vertices = (frames + 1) * cells};
  for (int64_t to = 0; to < graph.vertices; ++to) {
    const int64_t t = to / cells;
    const int64_t u = to % cells;
    const int64_t row = t * rows_per_frame + u;
    if (t > 0) {
      graph.arcs.push_back({to - cells, to, row - rows_per_frame, blank});
    }
    if (t < frames) {
      graph.rows.push_back(row);
    }
    if (t < frames && u > 0) {
      graph.arcs.push_back({to - 1, to, row - 1, labels[u - 1]});
    }
  }
  return graph;
}

Graph graph_of(const Alignment& alignment, int64_t b) {
  const auto frames = alignment.frames[b].item<int64_t>();
  const at::Tensor target = alignment.targets[b]
                                .slice(0, 0, alignment.labels[b].item<int64_t>())
                                .cpu()
                                .to(at::kLong)
                                .contiguous();
  const auto* first = target.const_data_ptr<int64_t>();
  const std::vector<int64_t> labels(first, first + target.numel());
  const int64_t blank = alignment.blank + (alignment.blank < 0 ? alignment.scores.size(-1) : 0);
  return alignment.scores.dim() == 4
             ? transducer_graph(frames, labels, blank, alignment.scores.size(2))
             : ctc_graph(frames, labels, blank);
}

// A logarithm, as a whole number and a small rest. In one long double, a loss of a million would
// round by more than the float64 bounds.
struct Log {
  Real whole = -INFINITY;
  Real rest = 0;

  Log operator+(const Log& other) const { return {whole + other.whole, rest + other.rest}; }
  Real minus(const Log& other) const { return (whole - other.whole) + (rest - other.rest); }
};

Log split(Real whole, Real rest) {
  return rest == -INFINITY ? Log{} : Log{whole + std::round(rest), rest - std::round(rest)};
}

Log log_add(const Log& a, const Log& b) {
  const Log& top = b.minus(a) > 0 ? b : a;
  return top.whole == -INFINITY
             ? Log{}
             : split(top.whole, top.rest + std::log1p(std::exp(-std::abs(a.minus(b)))));
}

// Returns the loss, and sets the rows of the gradient that are not padding.
Real solve(const Graph& graph, const Table& scores, bool normalize, const Table& gradient) {
  std::vector<Real> log_sums(scores.rows());
  for (const int64_t row : graph.rows) {
    std::vector<Real> terms(scores[row].begin(), scores[row].end());
    log_sums[row] = normalize ? log_sum_exp(terms) : 0;
  }
  if (!std::ranges::all_of(log_sums, [](Real each) { return std::isfinite(each); })) {
    for (const int64_t row : graph.rows) {
      std::ranges::fill(gradient[row], NAN);
    }
    return NAN;
  }
  const auto score = [&](const Arc& arc) {
    return split(0, arc.row < 0 ? 0 : scores[arc.row][arc.label] - log_sums[arc.row]);
  };
  std::vector<Log> before(graph.vertices);
  std::vector<Log> after = before;
  before.front() = after.back() = {0, 0};
  for (const Arc& arc : graph.arcs) {
    before[arc.to] = log_add(before[arc.to], before[arc.from] + score(arc));
  }
  const Log total = before.back();
  for (int64_t i = std::ssize(graph.arcs) - 1; i >= 0 && total.whole > -INFINITY; --i) {
    const Arc& arc = graph.arcs[i];
    after[arc.from] = log_add(after[arc.from], after[arc.to] + score(arc));
    if (arc.row >= 0) {
      gradient[arc.row][arc.label] -= static_cast<double>(
          std::exp((before[arc.from] + score(arc) + after[arc.to]).minus(total)));
    }
  }
  for (size_t i = 0; normalize && i < graph.rows.size(); ++i) {
    const int64_t row = graph.rows[i];
    const Real visits = -sum_of(std::vector<Real>(gradient[row].begin(), gradient[row].end()));
    for (size_t v = 0; v < scores[row].size(); ++v) {
      gradient[row][v] += static_cast<double>(visits * std::exp(scores[row][v] - log_sums[row]));
    }
  }
  return -(total.whole + total.rest);
}

}  // namespace

LatticeResults lattice_losses(const Alignment& alignment) {
  const at::Tensor scores = as_double(alignment.scores);
  const at::Tensor losses = at::zeros({scores.size(0)}, at::kDouble);
  const at::Tensor gradients = at::zeros(scores.sizes(), at::kDouble);
  for (int64_t b = 0; b < scores.size(0); ++b) {
    const Table gradient(gradients[b]);
    losses[b] = static_cast<double>(
        solve(graph_of(alignment, b), Table(scores[b]), alignment.normalize, gradient));
    gradients[b] = gradient.tensor();
  }
  const auto frames = static_cast<double>(scores.size(1));
  return {{losses, 3e-5 + 2e-6 * losses.abs() + 1e-7 * frames},
          {gradients, at::full(scores.sizes(), 1e-4 + 1e-8 * frames, at::kDouble)}};
}

std::pair<at::Tensor, at::Tensor> best_paths(const Alignment& alignment) {
  const at::Tensor all = as_double(alignment.scores);
  const at::Tensor labels = at::full(all.sizes().slice(0, 2), -1, at::kLong);
  const at::Tensor chosen = at::zeros(labels.sizes(), at::kDouble);
  for (int64_t b = 0; b < all.size(0); ++b) {
    const Graph graph = graph_of(alignment, b);
    const Table scores(all[b]);
    std::vector<Real> best(graph.vertices, -INFINITY);
    std::vector<const Arc*> into(graph.vertices);
    best[0] = 0;
    for (const Arc& arc : graph.arcs) {
      const Real score = best[arc.from] + (arc.row < 0 ? 0 : scores[arc.row][arc.label]);
      if (score > best[arc.to]) {
        best[arc.to] = score;
        into[arc.to] = &arc;
      }
    }
    chosen[b].slice(0, 0, std::ssize(graph.rows)) = -INFINITY;
    for (const Arc* arc = into.back(); arc != nullptr; arc = into[arc->from]) {
      if (arc->row >= 0) {
        labels.accessor<int64_t, 2>()[b][arc->row] = arc->label;
        chosen.accessor<double, 2>()[b][arc->row] = scores[arc->row][arc->label];
      }
    }
  }
  return {labels, chosen};
}

}  // namespace aten_ops::test::reference
