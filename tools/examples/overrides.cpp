// An ordinary torch::nn model, run as it is and then inside an OverrideGuard.

#include <aten_ops/build_info.h>
#include <aten_ops/overrides.h>
#include <torch/cuda.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/loss.h>

#include <chrono>
#include <cstdio>
#include <iostream>

namespace {

// Labels each pixel of an image. Nothing in here knows of aten_ops.
struct Segmenter {
  torch::nn::Conv2d classifier{torch::nn::Conv2dOptions(3, 21, 1)};
  torch::nn::CrossEntropyLoss criterion;

  at::Tensor loss_and_gradients(const at::Tensor& images, const at::Tensor& labels) {
    classifier->zero_grad();
    const at::Tensor loss = criterion(classifier(images), labels);
    loss.backward();
    return at::cat({loss.detach().view(1), classifier->bias.grad()}).cpu();
  }
};

at::Tensor timed(const char* name, const std::function<at::Tensor()>& step) {
  constexpr int kSteps = 10;
  at::Tensor result = step();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kSteps; ++i) {
    result = step();
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("%-14s loss %.5f, %.2f ms a step\n", name, result[0].item<double>(),
              time.count() / kSteps);
  return result;
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const int64_t side = use_gpu ? 512 : 128;
  const at::Tensor images = at::randn({8, 3, side, side}, device);
  const at::Tensor labels = at::randint(21, {8, side, side}, images.options().dtype(at::kLong));
  Segmenter model;
  model.classifier->to(device);
  const auto step = [&] { return model.loss_and_gradients(images, labels); };

  const at::Tensor stock = timed("stock", step);
  const aten_ops::OverrideGuard guard;
  const at::Tensor ours = timed("with the guard", step);

  const int64_t calls = aten_ops::override_counts().at("cross_entropy_loss");
  std::cout << "aten_ops ran the cross-entropy " << calls << " times\n";
  return calls > 0 && at::allclose(ours, stock, /*rtol=*/1e-3, /*atol=*/1e-5) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
