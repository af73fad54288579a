// A linear multi-class support vector machine, trained with torch::optim on the margin loss.

#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include <cstdio>
#include <iostream>

namespace {

constexpr int64_t kClasses = 10;
constexpr int64_t kFeatures = 32;
constexpr int kSteps = 200;

struct Samples {
  at::Tensor features;
  at::Tensor labels;
};

// Points scattered around their class's centre.
Samples draw(const at::Tensor& centres, int64_t count) {
  const at::Tensor labels = at::randint(kClasses, {count}, centres.options().dtype(at::kLong));
  return {centres.index_select(0, labels) + at::randn({count, kFeatures}, centres.options()),
          labels};
}

double accuracy(torch::nn::Linear& model, const Samples& samples) {
  const at::NoGradGuard no_grad;
  return model(samples.features).argmax(1).eq(samples.labels).to(at::kFloat).mean().item<double>();
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const at::Tensor centres = at::randn({kClasses, kFeatures}, device);
  const Samples held_out = draw(centres, 2000);

  torch::nn::Linear model(kFeatures, kClasses);
  model->to(device);
  // The weight decay is what makes the margin wide.
  torch::optim::SGD optimizer(model->parameters(),
                              torch::optim::SGDOptions(0.05).momentum(0.9).weight_decay(1e-3));

  const double untrained = accuracy(model, held_out);
  std::printf("%6s %10s %18s\n", "step", "loss", "held-out accuracy");
  for (int step = 0; step <= kSteps; ++step) {
    const Samples batch = draw(centres, 256);
    const at::Tensor loss = aten_ops::multi_margin_loss(model(batch.features), batch.labels);
    if (step % 40 == 0) {
      std::printf("%6d %10.4f %18.3f\n", step, loss.item<double>(), accuracy(model, held_out));
    }
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
  }
  return untrained < 0.5 && accuracy(model, held_out) > 0.97 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
