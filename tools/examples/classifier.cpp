// A small network that learns to tell three spirals apart, trained with torch::optim on the
// cross-entropy. A tenth of its samples have no label, and are ignored.

#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <cstdio>
#include <iostream>
#include <numbers>

namespace {

constexpr int64_t kSpirals = 3;
constexpr int64_t kUnlabelled = -1;

// Points, and the spiral that each lies on.
std::pair<at::Tensor, at::Tensor> draw_spirals(int64_t count, at::Device device) {
  const at::Tensor labels = at::randint(kSpirals, {count}, at::device(device).dtype(at::kLong));
  const at::Tensor radii = 0.2 + 2 * at::rand({count}, device);
  const at::Tensor angles =
      labels * (2 * std::numbers::pi / kSpirals) + 2 * radii + 0.2 * at::randn_like(radii);
  return {at::stack({radii * angles.cos(), radii * angles.sin()}, 1), labels};
}

// Prints how the network does on new points, and returns the share that it gets right.
double report(int step, torch::nn::Sequential& network, at::Device device) {
  const at::NoGradGuard no_grad;
  const auto [points, labels] = draw_spirals(3000, device);
  const at::Tensor logits = network->forward(points);
  const auto [log_probs, entropy, logsumexp] = aten_ops::token_log_probs(logits, labels);
  const auto right = logits.argmax(1).eq(labels).to(at::kFloat).mean().item<double>();
  std::printf("step %3d: accuracy %.3f, log-likelihood %.3f, entropy %.3f\n", step, right,
              log_probs.mean().item<double>(), entropy.mean().item<double>());
  return right;
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const at::Device device =
      aten_ops::built_with_cuda() && torch::cuda::is_available() ? at::kCUDA : at::kCPU;
  torch::nn::Sequential network(torch::nn::Linear(2, 64), torch::nn::Tanh(),
                                torch::nn::Linear(64, 64), torch::nn::Tanh(),
                                torch::nn::Linear(64, kSpirals));
  network->to(device);
  torch::optim::Adam optimizer(network->parameters(), 0.01);

  const double at_first = report(0, network, device);
  double at_last = at_first;
  for (int step = 1; step <= 300; ++step) {
    const auto [points, labels] = draw_spirals(200, device);
    labels.slice(0, 0, 20).fill_(kUnlabelled);
    optimizer.zero_grad();
    aten_ops::cross_entropy(network->forward(points), labels, /*weight=*/std::nullopt, kUnlabelled,
                            "mean", /*label_smoothing=*/0.05, /*z_loss=*/1e-4)
        .backward();
    optimizer.step();
    at_last = step % 50 == 0 ? report(step, network, device) : at_last;
  }
  return at_first < 0.6 && at_last > 0.98 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
