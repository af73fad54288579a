"""The table's operators on DTensors, in two processes."""

import itertools
import subprocess
import sys
import unittest

import aten_ops
import torch
from support import first, in_processes
from tables import ROWS
from torch.testing import assert_close


def results_and_gradients(row, tensors):
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    result = row.ours(*tensors)
    leaves = [x for x in tensors if x.requires_grad]
    gradients = torch.autograd.grad(first(result).sin().sum(), leaves)
    return [*([result] if isinstance(result, torch.Tensor) else result), *gradients]


def second_derivatives(row, tensors):
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    leaves = [x for x in tensors if x.requires_grad]
    loss = first(row.ours(*tensors)).sin().sum()
    gradients = torch.autograd.grad(loss, leaves, create_graph=True)
    return torch.autograd.grad(sum(x.square().sum() for x in gradients), leaves)


def check_row(row, mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor
    from torch.distributed.tensor.debug import CommDebugMode

    def distributed(tensors, dims):
        placements = ([Replicate() if dim is None else Shard(dim)] for dim in dims)
        return list(map(distribute_tensor, tensors, itertools.repeat(mesh), placements))

    # An odd size gives unequal shards.
    for n in (6, 5):
        tensors = row.tensors(n)
        expected = results_and_gradients(row, tensors)
        for dims in itertools.product(*([None, *range(x.dim())] for x in tensors)):
            actual = [
                x.full_tensor() for x in results_and_gradients(row, distributed(tensors, dims))
            ]
            assert_close(
                actual, expected, msg=lambda text, d=dims: f"{row}, sharded on {d}: {text}"
            )

    if row.split and not row.is_first_order:
        actual = second_derivatives(row, distributed(tensors, row.split))
        assert_close([x.full_tensor() for x in actual], second_derivatives(row, tensors))

    if row.split:
        shards = [
            x.requires_grad_(x.is_floating_point()) for x in distributed(row.tensors(), row.split)
        ]
        with CommDebugMode() as communication:
            result = first(row.ours(*shards))
            leaves = [x for x in shards if x.requires_grad]
            torch.autograd.grad(result, leaves, torch.ones_like(result))
        assert communication.get_total_counts() == 0, f"{row} communicates"
        assert not result.placements[0].is_replicate(), f"{row} is not split"


def check_that_a_mean_only_adds_up_totals(mesh):
    from torch.distributed.tensor import Shard, distribute_tensor
    from torch.distributed.tensor.debug import CommDebugMode

    whole = torch.randn(5, 3), torch.tensor([0, -100, -100, 1, 2])
    x, target = (distribute_tensor(each, mesh, [Shard(0)]) for each in whole)
    with CommDebugMode() as communication:
        loss = aten_ops.cross_entropy(x.requires_grad_(), target)
        loss.backward()
    assert {str(op) for op in communication.get_comm_counts()} == {"c10d_functional.all_reduce"}
    assert_close(loss.full_tensor(), torch.nn.functional.cross_entropy(*whole))
    with torch.inference_mode():
        inferred = aten_ops.cross_entropy(x.clone(), target.clone())
    assert_close(inferred.full_tensor(), loss.full_tensor())


def check_all(mesh):
    for row in ROWS:
        check_row(row, mesh)
    check_that_a_mean_only_adds_up_totals(mesh)


@unittest.skipUnless(torch.distributed.is_available(), "this torch has no torch.distributed")
class Sharding(unittest.TestCase):
    def test_any_placement_gives_the_whole_tensors_results(self):
        in_processes(check_all, 2)

    def test_rules_arrive_with_dtensor_whatever_imports_it(self):
        lazy = "import aten_ops; assert 'torch.distributed.tensor' not in sys.modules"
        check = """
from torch.distributed.tensor import DTensor
known = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
assert aten_ops._library.ops.softmax.default in known"""
        for imports in (
            "import torch.distributed.tensor, aten_ops",
            f"{lazy}; import torch.distributed.tensor.experimental",
            f"{lazy}; import torch.distributed.fsdp",
            f"{lazy}; import torch._dynamo",
        ):
            with self.subTest(imports):
                subprocess.run([sys.executable, "-c", f"import sys; {imports}{check}"], check=True)
