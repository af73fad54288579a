// Fits the rates of a continuous-time Markov chain to transitions that were seen over irregular
// intervals. Each interval t has its own matrix of probabilities, exp(t Q).

#include <ATen/ATen.h>
#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>
#include <torch/optim/adam.h>

#include <cstdio>
#include <iostream>

namespace {

constexpr int64_t kStates = 3;
constexpr int64_t kObservations = 20000;

// Each row of Q sums to 0.
at::Tensor generator(const at::Tensor& rates) {
  const at::Tensor jumps = rates * (1 - at::eye(kStates, rates.options()));
  return jumps - jumps.sum(1).diag();
}

// For each observation, the probabilities of where its first state has gone.
at::Tensor destinations(const at::Tensor& rates, const at::Tensor& times, const at::Tensor& from) {
  const at::Tensor matrices = aten_ops::matrix_exp(times.view({-1, 1, 1}) * generator(rates));
  return matrices.gather(1, from.view({-1, 1, 1}).expand({-1, 1, kStates})).squeeze(1);
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const at::Tensor truth =
      at::tensor({0.0F, 1.0F, 0.2F, 0.5F, 0.0F, 1.5F, 0.8F, 0.3F, 0.0F}, device)
          .view({kStates, kStates});
  const at::Tensor times = 0.05 + 0.5 * at::rand({kObservations}, device);
  const at::Tensor from = at::randint(kStates, {kObservations}, times.options().dtype(at::kLong));
  const at::Tensor to = destinations(truth, times, from).multinomial(1);

  const at::Tensor log_rates = at::zeros_like(truth).requires_grad_();
  torch::optim::Adam optimizer({log_rates}, torch::optim::AdamOptions(0.1));
  for (int step = 0; step <= 120; ++step) {
    const at::Tensor loss = -destinations(log_rates.exp(), times, from).gather(1, to).log().mean();
    if (step % 30 == 0) {
      std::printf("step %3d: negative log-likelihood %.5f\n", step, loss.item<double>());
    }
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
  }

  const at::Tensor fitted = generator(log_rates.detach().exp());
  std::cout << "\nTrue:\n" << generator(truth) << "\n\nFitted:\n" << fitted << '\n';
  return at::allclose(fitted, generator(truth), /*rtol=*/0, /*atol=*/0.15) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
