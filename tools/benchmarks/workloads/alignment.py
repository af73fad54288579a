"""The workloads of the alignment operators. torchaudio is a peer where it is installed."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import timing
from benchmarks.timing import Call
from benchmarks.trial import (
    Trial,
    Workload,
    copy,
    expect,
    f16,
    f32,
    label,
    ops,
    optional_module,
    random,
)
from benchmarks.workloads import Cases, faster, within

Indices = tuple[Tensor, Tensor, Tensor]

_ALIGNED_CELLS = 2**30  # torchaudio keeps a byte for each state at each frame


def _indices(sequences: int, frames: int, classes: int, labels: int, device: str) -> Indices:
    targets = torch.randint(1, classes, (sequences, labels), device=device, dtype=torch.int32)
    return targets, targets.new_full([sequences], frames), targets.new_full([sequences], labels)


def _gradient(loss: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    return torch.autograd.grad(loss(logits), logits)[0]


def _torchaudio(name: str, call: Callable[[Callable[..., Tensor]], object]) -> dict[str, Call]:
    module = optional_module("torchaudio.functional")
    return {"torchaudio": partial(call, getattr(module, name))} if module else {}


def _stock_ctc(targets: Tensor, frames: list[int], labels: list[int], logits: Tensor) -> Tensor:
    loss: Callable[..., Tensor] = functional.ctc_loss
    return loss(logits.log_softmax(2), targets, frames, labels, reduction="sum")


def ctc_loss(sequences: int, frames: int, classes: int, labels: int) -> Workload:
    def prepare(device: str) -> Trial:
        logits = random((frames, sequences, classes), f32, device).requires_grad_()
        targets, *lengths = indices = _indices(sequences, frames, classes, labels, device)
        # Stock needs the lengths on the host, and cuDNN the concatenated targets too.
        listed = lengths[0].tolist(), lengths[1].tolist()
        stock = partial(_gradient, partial(_stock_ctc, targets.long(), *listed))
        by_cudnn = partial(_gradient, partial(_stock_ctc, targets.flatten().cpu(), *listed), logits)

        def check(result: Tensor) -> None:
            last = partial(_stock_ctc, targets[-1:].long(), [frames], [labels])
            expected = _gradient(last, logits[:, -1:].double())
            expect(result[:, -1:], expected, torch.tensor(1e-4))

        return Trial(
            (logits,),
            partial(_gradient, lambda x: ops.ctc_loss.default(x, *indices, 0, "sum")),
            stock,
            copy(device, 2 * logits.nbytes),
            check,
            peers={"cuDNN": by_cudnn} if device == "cuda" else {},
            compiles=False,  # the graph would break at the loss
        )

    case = f"{label((frames, sequences, classes), f32)}, {labels} labels, with backward"
    return Workload("ctc_loss", case, prepare, clock=timing.wall)


def _best_score(log_probs: Tensor, target: Tensor) -> Tensor:
    states = torch.stack([torch.zeros_like(target), target], 1).flatten()
    states = functional.pad(states, (0, 1)).long()
    leap = torch.where(states == states.roll(2), -torch.inf, 0).double()
    best = log_probs.new_full((len(states) + 2,), -torch.inf, dtype=torch.float64)
    best[2] = 0
    for frame in log_probs.double():
        arriving = torch.maximum(best[2:], best[1:-1]).maximum(best[:-2] + leap)
        torch.add(arriving, frame[states], out=best[2:])
    return best[-2:].max()


def forced_align(sequences: int, frames: int, labels: int, classes: int = 32) -> Workload:
    def prepare(device: str) -> Trial:
        log_probs = random((sequences, frames, classes), f32, device, scale=3).log_softmax(2)
        targets = _indices(sequences, frames, classes, labels, device)[0]

        def ours(*arguments: Tensor) -> Tensor:
            scores: Tensor = ops.forced_align.default(*arguments)[1]
            return scores

        def check(result: Tensor) -> None:
            expected = _best_score(log_probs[-1], targets[-1])
            expect(result[-1].double().sum(), expected, 1e-12 * expected.abs())

        def one_by_one(align: Callable[..., Tensor]) -> object:
            return list(map(align, log_probs.split(1), targets.split(1)))

        has_peer = frames * labels <= _ALIGNED_CELLS
        return Trial(
            (log_probs, targets),
            ours,
            None,
            copy(device, log_probs.nbytes),
            check,
            peers=_torchaudio("forced_align", one_by_one) if has_peer else {},
            references={"one": partial(ours, log_probs[:1], targets[:1])} if sequences > 1 else {},
        )

    case = f"{label((sequences, frames, classes), f32)}, {labels} labels"
    return Workload("forced_align", case, prepare, clock=timing.wall)


def _transducer_loss(target: Tensor, logits: Tensor) -> Tensor:
    log_probs = logits.log_softmax(2)
    of_labels = log_probs[:, torch.arange(len(target), device=target.device), target]
    passed = functional.pad(of_labels.cumsum(1), (1, 0))
    arriving = passed[0] + log_probs[0, :, 0]
    for sums, blanks in zip(passed[1:], log_probs[1:, :, 0], strict=True):
        arriving = sums + (arriving - sums).logcumsumexp(0) + blanks
    return -arriving[-1]


def rnnt_loss(*shape: int, dtype: torch.dtype = f32) -> Workload:
    sequences, frames, cells, classes = shape

    def prepare(device: str) -> Trial:
        logits = random(shape, dtype, device).requires_grad_()
        indices = _indices(sequences, frames, classes, cells - 1, device)

        def gradient(loss: Callable[..., Tensor], x: Tensor = logits) -> Tensor:
            return _gradient(lambda x: loss(x, *indices, 0, reduction="sum"), x)

        def check(result: Tensor) -> None:
            expected = _gradient(partial(_transducer_loss, indices[0][-1]), logits[-1].double())
            expect(result[-1], expected, torch.tensor(1e-4))

        return Trial(
            (logits,),
            partial(gradient, ops.rnnt_loss.default),
            None,
            copy(device, 2 * logits.nbytes),
            check,
            peers=_torchaudio("rnnt_loss", gradient),
        )

    return Workload(
        "rnnt_loss", f"{label(shape, dtype)}, with backward", prepare, clock=timing.wall
    )


CASES: Cases = {
    "cuda": [
        *(
            (ctc_loss(*sizes), faster(factor, "stock"), faster(factor, "cuDNN"))
            for sizes, factor in [
                ((32, 800, 32, 200), 5),
                ((64, 400, 1024, 80), 4.5),
                ((32, 400, 5000, 60), 4),
                ((256, 64, 96, 16), 4),
                ((4, 4000, 32, 1000), 4),
            ]
        ),
        (forced_align(1, 1500, 400), faster(15, "torchaudio")),
        (forced_align(64, 1500, 400), within(1.5, "one")),
        (forced_align(1, 30_000, 8000), faster(10, "torchaudio")),
        (forced_align(1, 180_000, 50_000),),
        (rnnt_loss(16, 300, 61, 1024), within(2.1, "copy")),
        (rnnt_loss(16, 300, 61, 1024, dtype=f16), within(2.5, "copy")),
        (rnnt_loss(32, 400, 151, 32), faster(15, "torchaudio")),
    ],
    "cpu": [
        (ctc_loss(32, 800, 32, 200), faster(3, "stock")),
        (ctc_loss(64, 400, 1024, 80), faster(3, "stock")),
        (forced_align(1, 1500, 400), faster(2, "torchaudio")),
        (rnnt_loss(32, 400, 151, 32), faster(2, "torchaudio")),
    ],
}
