"""Programs in stock PyTorch, timed with the overrides off and on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks import timing
from benchmarks.trial import Trial, Workload, bf16, expect, f32, overridden, random
from benchmarks.workloads import Cases, faster, within

Program = Callable[..., Tensor]
VOCABULARY = 131072


def _trial(program: Program, inputs: tuple[Tensor, ...], tolerance: float) -> Trial:
    def check(result: Tensor) -> None:
        expected = program(*inputs)
        expect(result, expected, tolerance * (expected.abs() + expected.abs().median()))

    stock = partial(program, *inputs)
    return Trial(inputs, program, None, ("stock", stock), check, context=overridden)


def softmax_time(workload: Workload) -> Workload:
    """Only the time that the program spends in softmax and log_softmax, forward and backward."""
    return replace(workload, case=f"{workload.case}: softmax alone", clock=timing.in_softmax)


def training_step(sequences: int, length: int, vocabulary: int = VOCABULARY) -> Workload:
    """A causal transformer of 4 layers and width 512, under bfloat16 autocast, with AdamW."""

    def prepare(device: str) -> Trial:
        with torch.device(device):
            embedding, head = nn.Embedding(vocabulary, 512), nn.Linear(512, vocabulary)
            layer = nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True)
            layers = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
            mask = nn.Transformer.generate_square_subsequent_mask(length)
            text = torch.randint(vocabulary, (sequences, length + 1))
        # With a rate of 0 each step does the same work, and gives the same result.
        parameters = nn.ModuleList([embedding, layers, head]).parameters()
        optimizer = torch.optim.AdamW(parameters, lr=0, fused=True)

        def step(tokens: Tensor) -> Tensor:
            optimizer.zero_grad()
            with torch.autocast(device, bf16):
                logits = head(layers(embedding(tokens[:, :-1]), mask, is_causal=True))
                loss = functional.cross_entropy(
                    logits.flatten(0, 1).float(), tokens[:, 1:].flatten()
                )
            loss.backward()
            optimizer.step()
            assert head.weight.grad is not None
            return torch.stack([loss.detach(), head.weight.grad.norm()])

        return _trial(step, (text,), 1e-3)

    case = f"language model's training step, {sequences}×{length} tokens"
    return Workload("overrides", case, prepare, clock=timing.wall)


def sampling(batch: int, vocabulary: int = VOCABULARY) -> Workload:
    """Draws a token at a temperature: the greatest probability over exponential noise wins."""

    def sample(logits: Tensor, noise: Tensor) -> Tensor:
        probabilities = (logits / 0.8).softmax(-1)
        return probabilities.gather(1, (probabilities / noise).argmax(-1, keepdim=True))

    def prepare(device: str) -> Trial:
        logits = random((batch, vocabulary), f32, device, scale=3)
        return _trial(sample, (logits, torch.empty_like(logits).exponential_()), 1e-4)

    return Workload("overrides", f"sampling, batch {batch}", prepare)


def pixel_cross_entropy(images: int, classes: int, side: int) -> Workload:
    def gradient(logits: Tensor, labels: Tensor) -> Tensor:
        return torch.autograd.grad(functional.cross_entropy(logits, labels), logits)[0]

    def prepare(device: str) -> Trial:
        logits = random((images, classes, side, side), f32, device).requires_grad_()
        labels = torch.randint(classes, (images, side, side), device=device)
        return _trial(gradient, (logits, labels), 1e-4)

    case = f"per-pixel cross-entropy with backward, {images}×{classes}×{side}×{side}"
    return Workload("overrides", case, prepare)


CASES: Cases = {
    "cuda": [
        (training_step(8, 512), within(1, "stock")),
        *((sampling(batch), within(1, "stock")) for batch in (1, 2, 4, 8)),
        *((softmax_time(sampling(batch)), faster(2, "stock")) for batch in (1, 2, 4, 8)),
        (pixel_cross_entropy(16, 21, 512), within(1, "stock")),
    ],
    "cpu": [
        (sampling(1), within(1, "stock")),
        (pixel_cross_entropy(1, 21, 512), within(1, "stock")),
    ],
}
