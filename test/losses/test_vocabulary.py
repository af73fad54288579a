"""The losses on DTensors whose classes are split between ranks."""

import itertools
import unittest
from functools import partial

import aten_ops
import torch
from support import in_processes
from torch.testing import assert_close

EVERYTHING = {"label_smoothing": 0.2, "z_loss": 0.1, "softcap": 3.0, "ignore_index": 0}


def results_and_gradients(function, tensors):
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    results = function(*tensors)
    results = [results] if torch.is_tensor(results) else list(results)
    leaves = [x for x in tensors if x.requires_grad]
    return [*results, *torch.autograd.grad(sum(x.sin().sum() for x in results), leaves)]


def calls(classes):
    """Each function, and its tensors, each with the dimensions of its classes and of its tokens."""
    random = partial(torch.randn, dtype=torch.float64)
    index = (torch.randint(classes, (3, 2)), None, 0)
    layer = [
        (random(3, 2, 4), None, 0),
        (random(classes, 4), 0, None),
        index,
        (random(classes), 0, None),
    ]
    logits, weight = (random(3, classes, 2) * 3, 1, 0), (random(classes).abs(), 0, None)

    def linear(function, x, w, target, bias, *weight, **options):
        return function(
            x, w, target, linear_bias=bias, **dict(zip(["weight"], weight, strict=False)), **options
        )

    yield partial(linear, aten_ops.linear_cross_entropy), layer
    yield (
        partial(
            linear, aten_ops.linear_cross_entropy, temperature=0.7, reduction="none", **EVERYTHING
        ),
        [*layer, weight],
    )
    yield partial(linear, aten_ops.linear_token_log_probs, ignore_index=0, softcap=3.0), layer
    yield aten_ops.cross_entropy, [logits, index]
    yield partial(aten_ops.cross_entropy, reduction="sum", **EVERYTHING), [logits, index, weight]
    yield (
        partial(aten_ops.cross_entropy, label_smoothing=0.1),
        [logits, (logits[0].softmax(1), 1, 0), weight],
    )
    yield partial(aten_ops.token_log_probs, temperature=0.7), [(logits[0].mT, 2, 0), index]


def distributed(mesh, tensors):
    """The mesh's last axis splits the classes, and any other the tokens."""
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    def placements(*dims):
        return [Replicate() if dim is None else Shard(dim) for dim in dims[-mesh.ndim :]]

    return [distribute_tensor(x, mesh, placements(token, own)) for x, own, token in tensors]


def check_results(mesh):
    from torch.distributed.device_mesh import init_device_mesh

    # 5 classes leave the last of 4 ranks none.
    for each, classes in itertools.product([mesh, init_device_mesh("cpu", (2, 2))], [11, 5]):
        for function, tensors in calls(classes):
            actual = results_and_gradients(function, distributed(each, tensors))
            expected = results_and_gradients(function, [x for x, *_ in tensors])
            assert_close(
                [x.full_tensor() for x in actual],
                expected,
                msg=lambda text, f=function: f"{f}: {text}",
            )


def check_collectives(mesh):
    from torch.distributed.tensor.debug import CommDebugMode

    class Sizes(CommDebugMode):
        largest = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if "all_" in str(func):
                self.largest = max(self.largest, args[0].numel())
            return super().__torch_dispatch__(func, types, args, kwargs)

    def counts(mode):
        return {str(op).split(".")[1]: count for op, count in mode.get_comm_counts().items()}

    for function, tensors in calls(1000):
        shards = [x.requires_grad_(x.is_floating_point()) for x in distributed(mesh, tensors)]
        with Sizes() as forward:
            results = function(*shards)
        assert counts(forward) == {"all_gather_into_tensor": 1}, (function, counts(forward))
        with Sizes() as backward:
            (results if torch.is_tensor(results) else sum(results)).sum().backward()
        assert counts(backward) == ({"all_reduce": 1} if len(shards) > 3 else {}), (
            function,
            counts(backward),
        )
        # There are 6 tokens, of 4 features.
        assert forward.largest == 4 * 6 and backward.largest <= 4 * 6


def check_hard_rows(mesh):
    logits = torch.randn(4, 12)
    logits[0] += 1e4
    logits[1, 5] = 40
    logits[2, :7] = -torch.inf
    logits[3] = torch.nan
    index = torch.tensor([3, 5, 9, -100])
    shards = distributed(mesh, [(logits, 1, None), (index, None, None)])
    loss = partial(aten_ops.cross_entropy, reduction="none")
    # A plain index serves too.
    actual = [x.full_tensor() for x in results_and_gradients(loss, [shards[0], index])]
    assert_close(actual, results_and_gradients(loss, [logits, index]), rtol=2e-5, atol=0)
    for ours, whole in zip(
        aten_ops.token_log_probs(*shards), aten_ops.token_log_probs(logits, index), strict=True
    ):
        assert_close(ours.full_tensor(), whole, rtol=2e-5, atol=1e-30, equal_nan=True)
    case = unittest.TestCase()
    for bad in (12, -1):
        case.assertRaises(IndexError, aten_ops.cross_entropy, shards[0], [0, 1, 2, bad])
    case.assertRaisesRegex(
        RuntimeError, "reduction", aten_ops.cross_entropy, *shards, reduction="all"
    )


def check_smoothing_with_a_masked_shard(mesh):
    x, w, bias, weight = torch.randn(3, 4), torch.randn(12, 4), torch.randn(12), torch.rand(12)
    bias[8:] = -torch.inf
    index = torch.tensor([0, 4, 7])
    options = {"reduction": "none", "label_smoothing": 0.1}

    def linear(x, w, bias, weights):
        return aten_ops.linear_cross_entropy(
            x, w, index, linear_bias=bias, weight=weights, **options
        )

    def plain(logits, weights):
        return aten_ops.cross_entropy(logits, index, weights, **options)

    layer = [(x, None, None), (w, 0, None), (bias, 0, None)]
    for loss, tensors in (linear, layer), (plain, [(x @ w.T + bias, 1, None)]):
        for weights in weight, weight.where(bias.isfinite(), 0):
            *shards, split = distributed(mesh, [*tensors, (weights, 0, None)])
            whole = [each for each, *_ in tensors]
            assert_close(loss(*shards, split).full_tensor(), loss(*whole, weights))
        actual = results_and_gradients(partial(loss, weights=split), shards)
        expected = results_and_gradients(partial(loss, weights=weights), whole)
        assert_close([each.full_tensor() for each in actual], expected)


def check_all(mesh):
    check_results(mesh)
    check_collectives(mesh)
    check_hard_rows(mesh)
    check_smoothing_with_a_masked_shard(mesh)


@unittest.skipUnless(torch.distributed.is_available(), "this torch has no torch.distributed")
class Vocabulary(unittest.TestCase):
    def test_split_classes_give_the_whole_results_and_are_never_gathered(self):
        in_processes(check_all, 4)
