// A user of 0.1.0 that calls through the dispatcher. typed<>() throws unless an operator has
// exactly the C++ type that is named, so even a further argument with a default would break this.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/zeros.h>

#include <cstdio>

namespace {

using Tensor = const at::Tensor&;
using Optional = const std::optional<at::Tensor>&;
using Pair = std::tuple<at::Tensor, at::Tensor>;
using Softmax = at::Tensor(Tensor, std::optional<int64_t>, std::optional<at::ScalarType>);
template <typename Result>
using Chain = Result(Tensor, Tensor, Optional, Optional, Optional);

template <typename Signature>
auto find(const char* name) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(c10::str("aten_ops::", name).c_str(), "")
      .typed<Signature>();
}

}  // namespace

int main() try {
  const at::Tensor x = at::zeros({2, 2});
  const at::Tensor labels = at::zeros({2}, at::kLong);
  const std::array results{
      find<Softmax>("softmax").call(x, 1, {}),
      find<Softmax>("log_softmax").call(x, 1, {}).exp(),
      find<at::Tensor(Tensor, at::OptionalIntArrayRef, bool)>("logsumexp")
          .call(x, 1, true)
          .exp()
          .div(2),
      find<at::Tensor(Tensor, Tensor, int64_t, double, Optional, std::string_view)>(
          "multi_margin_loss")
          .call(x, labels, 1, 2.0, {}, "sum"),
      find<at::Tensor(Tensor, Tensor)>("linear_combination").call(x.add(0.5), x.add(0.5)),
      find<at::Tensor(Tensor, Tensor)>("log_matmul").call(x, x).exp().div(4),
      std::get<0>(find<Pair(Tensor, Tensor)>("max_matmul").call(x, x.add(0.5))),
      find<at::Tensor(Tensor)>("matrix_exp").call(x),
      find<Chain<at::Tensor>>("chain_log_partition").call(x, x, {}, {}, {}).exp().div(2),
      find<Chain<at::Tensor>>("chain_marginals").call(x, x, {}, {}, {}),
      std::get<0>(find<Chain<Pair>>("chain_viterbi").call(x.add(1), x, {}, {}, {}))};
  for (const at::Tensor& result : results) {
    TORCH_CHECK(std::abs(result.sum().item<double>() - 2) < 1e-5, "expected a sum of 2: ", result);
  }
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
