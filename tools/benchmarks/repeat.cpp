// Calls an operator many times from C++, so that its host time can be measured without Python's.

#include <ATen/ops/log_softmax.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/softmax.h>
#include <aten_ops/softmax.h>
#include <torch/library.h>

namespace {

using Call = at::Tensor (*)(const at::Tensor&);

Call find_call(std::string_view name, bool is_ours) {
  using X = const at::Tensor&;
  if (name == "softmax") {
    return is_ours ? +[](X x) { return aten_ops::softmax(x, -1); }
                   : +[](X x) { return at::softmax(x, -1); };
  }
  if (name == "log_softmax") {
    return is_ours ? +[](X x) { return aten_ops::log_softmax(x, -1); }
                   : +[](X x) { return at::log_softmax(x, -1); };
  }
  TORCH_CHECK(name == "logsumexp", "repeat: no operator is called ", name);
  return is_ours ? +[](X x) { return aten_ops::logsumexp(x, -1); }
                 : +[](X x) { return at::logsumexp(x, -1); };
}

at::Tensor repeat(const at::Tensor& x, std::string_view name, bool is_ours, int64_t times) {
  const Call call = find_call(name, is_ours);
  for (int64_t i = 1; i < times; ++i) {
    call(x);
  }
  return call(x);
}

}  // namespace

// A composite operator: the calls inside pass through autograd, as a user's do.
TORCH_LIBRARY(aten_ops_bench, m) {
  m.def("repeat", repeat);
}
