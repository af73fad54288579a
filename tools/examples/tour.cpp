// Calls each operator, checks it against stock PyTorch, and prints both times.

#include <ATen/ATen.h>
#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <iostream>

namespace {

using Call = std::function<at::Tensor()>;

double median_milliseconds(const Call& call) {
  std::array<double, 7> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    if (call().is_cuda()) {
      torch::cuda::synchronize();
    }
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

bool compare(const char* name, const Call& ours, const Call& stock, double absolute_tolerance) {
  const bool agree = at::allclose(ours(), stock(), /*rtol=*/1e-4, absolute_tolerance);
  std::printf("%-20s %9.3f ms %9.3f ms   %s\n", name, median_milliseconds(ours),
              median_milliseconds(stock), agree ? "same result" : "DIFFERENT RESULT");
  return agree;
}

// The log-partition, or the best path's score.
at::Tensor chain_by_loop(const at::Tensor& emissions, const at::Tensor& transitions, bool is_best) {
  const auto reduce = [&](const at::Tensor& x) { return is_best ? x.amax(1) : x.logsumexp(1); };
  const std::vector<at::Tensor> steps = emissions.unbind(1);
  at::Tensor message = steps[0];
  for (size_t t = 1; t < steps.size(); ++t) {
    message = reduce(message.unsqueeze(2) + transitions) + steps[t];
  }
  return reduce(message);
}

at::Tensor marginals_by_loop(const at::Tensor& emissions, const at::Tensor& transitions) {
  const at::Tensor leaf = emissions.detach().requires_grad_();
  chain_by_loop(leaf, transitions, /*is_best=*/false).sum().backward();
  return leaf.grad();
}

bool compare_operators(at::Device device) {
  const auto random = [&](at::IntArrayRef shape) { return at::randn(shape, device); };
  const int64_t scale = device.is_cuda() ? 16 : 1;
  const at::Tensor scores = random({128 * scale, 32768});
  const at::Tensor labels = at::randint(32768, {128 * scale}, scores.options().dtype(at::kLong));
  const at::Tensor slices = random({5, scale << 20});
  const at::Tensor coefficients = random({5, 5});
  const at::Tensor a = random({scale, 256, 256});
  const at::Tensor b = random({scale, 256, 256});

  std::printf("%-20s %12s %12s\n", device.is_cuda() ? "On the GPU" : "On the CPU", "aten_ops",
              "stock");
  bool agree = compare(
      "softmax", [&] { return aten_ops::softmax(scores, 1); },
      [&] { return at::softmax(scores, 1); }, 0);
  agree &= compare(
      "log_softmax", [&] { return aten_ops::log_softmax(scores, 1); },
      [&] { return at::log_softmax(scores, 1); }, 0);
  agree &= compare(
      "logsumexp", [&] { return aten_ops::logsumexp(scores, 1); },
      [&] { return at::logsumexp(scores, 1); }, 0);
  agree &= compare(
      "multi_margin_loss", [&] { return aten_ops::multi_margin_loss(scores, labels); },
      [&] { return at::multi_margin_loss(scores, labels); }, 0);
  agree &= compare(
      "cross_entropy", [&] { return aten_ops::cross_entropy(scores, labels); },
      [&] { return at::cross_entropy_loss(scores, labels); }, 0);
  agree &= compare(
      "token_log_probs", [&] { return std::get<0>(aten_ops::token_log_probs(scores, labels)); },
      [&] { return at::log_softmax(scores, 1).gather(1, labels.unsqueeze(1)).squeeze(1); }, 0);
  const at::Tensor hidden = random({scores.size(0), 64});
  const at::Tensor head = random({scores.size(1), 64}) / 8;
  agree &= compare(
      "linear_cross_entropy", [&] { return aten_ops::linear_cross_entropy(hidden, head, labels); },
      [&] { return at::cross_entropy_loss(hidden.mm(head.t()), labels); }, 0);
  agree &= compare(
      "linear_combination", [&] { return aten_ops::linear_combination(slices, coefficients); },
      [&] { return at::_compute_linear_combination(slices, coefficients); }, 1e-5);
  agree &= compare(
      "log_matmul", [&] { return aten_ops::log_matmul(a, b); },
      [&] { return at::logsumexp(a.unsqueeze(-1) + b.unsqueeze(-3), -2); }, 1e-5);
  agree &= compare(
      "max_matmul", [&] { return std::get<0>(aten_ops::max_matmul(a, b)); },
      [&] { return at::amax(a.unsqueeze(-1) + b.unsqueeze(-3), -2); }, 0);
  const at::Tensor twists = random({4096 * scale, 4, 4}) / 4;
  agree &= compare(
      "matrix_exp", [&] { return aten_ops::matrix_exp(twists); },
      [&] { return at::matrix_exp(twists); }, 1e-4);
  const at::Tensor emissions = random({32, 128, 32});
  const at::Tensor transitions = random({32, 32});
  agree &= compare(
      "chain_log_partition", [&] { return aten_ops::chain_log_partition(emissions, transitions); },
      [&] { return chain_by_loop(emissions, transitions, /*is_best=*/false); }, 0);
  agree &= compare(
      "chain_marginals", [&] { return aten_ops::chain_marginals(emissions, transitions); },
      [&] { return marginals_by_loop(emissions, transitions); }, 1e-3);
  agree &= compare(
      "chain_viterbi", [&] { return std::get<0>(aten_ops::chain_viterbi(emissions, transitions)); },
      [&] { return chain_by_loop(emissions, transitions, /*is_best=*/true); }, 0);
  return agree;
}

bool softmax_of_plain_array() {
  float logits[] = {1.0F, 2.0F, 3.0F, 4.0F};
  const at::Tensor view = at::from_blob(logits, {4});  // no copy: it points into the array
  const at::Tensor probabilities = aten_ops::softmax(view, std::nullopt);
  std::cout << "\nsoftmax of the float array {1, 2, 3, 4}: "
            << at::ArrayRef(probabilities.data_ptr<float>(), 4) << '\n';
  return at::allclose(probabilities, at::softmax(view, 0));
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const bool agree = compare_operators(use_gpu ? at::kCUDA : at::kCPU);
  return softmax_of_plain_array() && agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
