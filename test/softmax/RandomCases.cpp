#include <ATen/OpMathType.h>

#include "aten_ops/softmax.h"
#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"
#include "test/property/Plans.h"
#include "test/softmax/Reference.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

at::Tensor draw_logits(Case& c) {
  const int64_t rank = c.one_of({1, 2, 2, 2, 2, 3, 3, 4});
  at::Tensor x = c.normal(c.shape(rank, c.budget()));
  x *= c.one_of({0.01, 1.0, 3.0, 20.0, 300.0});
  if (c.one_in(3)) {
    // A peak in each row of the last dim, often at exactly 0.
    x.scatter_(-1, c.integers(x.narrow(-1, 0, 1).sizes(), 0, x.size(-1) - 1),
               x.amax(-1, /*keepdim=*/true) + c.one_of({3.0, 8.0, 20.0, 60.0, 95.0}));
    x -= x.amax(-1, /*keepdim=*/true);
  }
  x += c.one_of({0.0, 0.0, 0.0, 1e4, -1e9});
  while (c.one_in(3)) {
    x = c.sprinkle(x, c.one_of({-kInf, -kInf, -kInf, -3e38, -1e4, 3e38, kInf, kNaN}));
  }
  return leaf(c.place("self", x, c.floating_dtype()));
}

int64_t draw_dim(Case& c, const at::Tensor& x) {
  return c.one_in(2) ? -1 : c.between(0, x.dim() - 1);
}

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

Names plans(at::DeviceType device) {
  Names names = row_plans(device, {"softmax", "softmax_backward", "log_softmax",
                                   "log_softmax_backward", "logsumexp", "logsumexp_backward"});
  if (device == at::kCPU) {
    names.insert(names.end(), {"softmax_backward Lean along", "softmax_backward Lean across",
                               "log_softmax_backward Lean across"});
  }
  return names;
}

Results run_kernels(const at::Tensor& x) {
  const at::Tensor y = softmax(x, 1);
  const at::Tensor total = logsumexp(x, 1, /*keepdim=*/true);
  return {y,
          total,
          softmax(x, 0),
          log_softmax(x, std::nullopt),
          native::Softmax<false>::backward(x, y, 1, x.scalar_type()),
          native::logsumexp_backward(total, x, 1)};
}

const AddFamily family({.name = "softmax",
                        .operators = {{"softmax", [](Case& c) { check_softmax(c, false); }},
                                      {"log_softmax", [](Case& c) { check_softmax(c, true); }},
                                      {"logsumexp", check_logsumexp}},
                        .plans = plans,
                        .run_kernels = run_kernels});

}  // namespace
}  // namespace aten_ops::test::property
