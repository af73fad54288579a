// Entropic optimal transport by Sinkhorn's iteration in the log domain. One cost matrix serves a
// batch of pairs of histograms, so each half-step is one log_matmul.

#include <ATen/ATen.h>
#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>

#include <cstdio>
#include <iostream>

namespace {

constexpr int64_t kBins = 128;
constexpr double kWidth = 0.03;
// So small that exp(-cost / epsilon) is 0 in float32 for points more than 0.23 apart.
constexpr double kEpsilon = 5e-4;
constexpr int kIterations = 150;

using Product = at::Tensor (*)(const at::Tensor&, const at::Tensor&);

// What people write for speed.
at::Tensor shifted_product(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor rows = a.amax(-1, /*keepdim=*/true);
  const at::Tensor columns = b.amax(-2, /*keepdim=*/true);
  return (a - rows).exp().matmul((b - columns).exp()).log() + rows + columns;
}

// The logarithms of bell-shaped histograms, one for each centre.
at::Tensor log_histograms(const at::Tensor& grid, const at::Tensor& centres) {
  return aten_ops::log_softmax(-0.5 * ((grid - centres.unsqueeze(1)) / kWidth).square(), 1);
}

// For each pair, the mean squared distance that the plan moves its mass.
at::Tensor transport_costs(const at::Tensor& log_sources, const at::Tensor& log_targets,
                           const at::Tensor& cost, Product product) {
  const at::Tensor log_kernel = -cost / kEpsilon;
  at::Tensor log_u = at::zeros_like(log_sources);
  at::Tensor log_v;
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    log_v = log_targets - product(log_u, log_kernel);
    log_u = log_sources - product(log_v, log_kernel.t());
  }
  // The plan is u[i] * kernel[i, j] * v[j]. Its cost needs no pairs x bins x bins tensor either.
  return aten_ops::logsumexp(product(log_u, log_kernel + cost.log()) + log_v, 1).exp();
}

}  // namespace

int main() try {
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const at::Tensor grid = at::linspace(0, 1, kBins, device);
  const at::Tensor cost = (grid.unsqueeze(1) - grid).square();
  const at::Tensor distances = at::linspace(0.1, 0.6, 6, device);
  const at::Tensor sources = log_histograms(grid, at::full_like(distances, 0.2));
  const at::Tensor targets = log_histograms(grid, 0.2 + distances);

  // Moving a bell costs the squared distance, and the entropy's blur adds about epsilon / 2.
  const at::Tensor expected = distances.square() + kEpsilon / 2;
  const at::Tensor exact = transport_costs(sources, targets, cost, aten_ops::log_matmul);
  const at::Tensor shifted = transport_costs(sources, targets, cost, shifted_product);

  std::printf("%10s %10s %12s %16s\n", "distance", "expected", "log_matmul", "shifted product");
  for (int64_t i = 0; i < distances.size(0); ++i) {
    std::printf("%10.1f %10.5f %12.5f %16.5f\n", distances[i].item<double>(),
                expected[i].item<double>(), exact[i].item<double>(), shifted[i].item<double>());
  }
  return at::allclose(exact, expected, /*rtol=*/5e-3) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
