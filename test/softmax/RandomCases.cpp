#include <ATen/OpMathType.h>

#include "aten_ops/multi_margin_loss.h"
#include "aten_ops/softmax.h"
#include "test/property/Case.h"
#include "test/support/Derivatives.h"
#include "test/support/References.h"

namespace aten_ops::test::property {
namespace {

at::Tensor draw_logits(Case& c) {
  const int64_t rank = c.one_of({1, 2, 2, 2, 2, 3, 3, 4});
  at::Tensor x = c.normal(c.shape(rank, c.budget()));
  x *= c.one_of({0.01, 1.0, 3.0, 20.0, 300.0});
  x += c.one_of({0.0, 0.0, 0.0, 1e4, -1e9});
  while (c.one_in(3)) {
    x = c.sprinkle(x, c.one_of({-kInf, -kInf, -kInf, -3e38, -1e4, 3e38, kInf, kNaN}));
  }
  return leaf(c.place("self", x, c.floating_dtype()));
}

int64_t draw_dim(Case& c, const at::Tensor& x) {
  return c.one_in(2) ? -1 : c.between(0, x.dim() - 1);
}

}  // namespace

void check_softmax(Case& c, bool is_log) {
  const at::Tensor x = draw_logits(c);
  const std::optional<int64_t> dim = c.one_in(12) ? std::nullopt : std::optional(draw_dim(c, x));
  const at::ScalarType dtype = c.one_in(4) ? at::toOpMathType(x.scalar_type()) : x.scalar_type();
  c.note("dim ", dim ? c10::str(*dim) : "None", ", to ", dtype);
  const auto as_rows = [&](const at::Tensor& t) { return dim ? t.detach() : t.detach().flatten(); };

  const at::Tensor y = (is_log ? log_softmax : softmax)(x, dim, dtype);
  const auto value = is_log ? reference::log_softmax : reference::softmax;
  require("result", matches(as_rows(y), value(as_rows(x), dim.value_or(0))));

  const at::Tensor grad = c.gradient_for(y);
  const auto backward = is_log ? reference::log_softmax_backward : reference::softmax_backward;
  require("gradient", matches(as_rows(gradient(y, x, grad)),
                              backward(as_rows(grad), as_rows(y), dim.value_or(0))));
}

void check_logsumexp(Case& c) {
  const at::Tensor x = draw_logits(c);
  Shape dims{(draw_dim(c, x) + x.dim()) % x.dim()};
  Shape order;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (dim != dims[0]) {
      (c.one_in(6) ? dims : order).push_back(dim);
    }
  }
  const int64_t kept = std::ssize(order);
  order.insert(order.end(), dims.begin(), dims.end());
  const auto as_rows = [&](const at::Tensor& t) { return t.permute(order).flatten(kept); };
  const bool keepdim = c.one_in(2);
  c.note("dims ", at::IntArrayRef(dims), keepdim ? ", kept" : "");

  const at::Tensor y = logsumexp(x, dims, keepdim);
  const Expected expected = reference::logsumexp(as_rows(x), -1);
  require("result", matches(keepdim ? y.detach().squeeze(dims) : y.detach(), expected));

  const at::Tensor grad = c.gradient_for(y);
  const at::Tensor per_row = grad.reshape(expected.values.sizes()).unsqueeze(-1);
  require("gradient", matches(as_rows(gradient(y, x, grad)).contiguous(),
                              reference::logsumexp_backward(per_row, as_rows(x), -1)));
}

void check_multi_margin_loss(Case& c) {
  const at::ScalarType dtype = c.floating_dtype();
  const Shape shape = c.shape(2, c.budget());
  at::Tensor scores = c.normal(shape);
  // Many of these lie exactly at the hinge.
  scores = c.one_in(4) ? (scores * 2).round() / 2 : scores;
  scores = c.one_in(6) ? c.sprinkle(scores, c.one_of({-kInf, kInf, kNaN})) : scores;
  const at::Tensor x = leaf(c.place("self", scores, dtype));
  const at::Tensor classes = c.integers({shape[0]}, 0, shape[1] - 1);
  const at::Tensor target = c.place("target", classes, c.one_of({at::kLong, at::kLong, at::kInt}));
  at::Tensor weight;
  if (c.one_in(2)) {
    weight = leaf(c.place("weight", c.normal({shape[1]}).abs() + 0.1, dtype));
  }
  const int64_t p = c.between(1, 2);
  const double margin = c.one_of({1.0, 1.0, 0.1, 0.0, -0.5, 4.0});
  const char* reduction = c.one_of({"none", "sum", "mean"});
  c.note("p ", p, ", margin ", margin, ", ", reduction);

  const at::Tensor loss = multi_margin_loss(x, target, p, margin, weight, reduction);
  require("result", matches(loss.detach(),
                            reference::multi_margin_loss(x, target, p, margin, weight, reduction)));

  const at::Tensor grad = c.gradient_for(loss);
  const auto expected =
      reference::multi_margin_loss_backward(grad, x, target, p, margin, weight, reduction);
  const auto actual = gradients(loss, std::array{x, weight}, grad);
  require("gradient of self", matches(actual[0], expected[0]));
  if (weight.defined()) {
    require("gradient of weight", matches(actual[1], expected[1]));
  }
}

}  // namespace aten_ops::test::property
