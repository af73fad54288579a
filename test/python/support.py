"""What the families' tables are made of, and what runs a test on CUDA."""

import itertools
import os
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import aten_ops
import torch
from torch.utils._pytree import tree_leaves


class Case(unittest.TestCase):
    """It is seeded, and an operator without a rule for vmap is an error in it."""

    device = "cpu"

    def setUp(self):
        torch.manual_seed(0)
        torch._C._functorch._set_vmap_fallback_enabled(False)
        self.addCleanup(torch._C._functorch._set_vmap_fallback_enabled, True)

    def random(self, *shape, dtype=torch.float32):
        return torch.randn(shape, device=self.device).to(dtype)

    def tensor(self, values, **options):
        return torch.tensor(values, device=self.device, **options)


class NeedsCuda:
    """Comes first among the bases of a test case that has a `device`."""

    device = "cuda"

    def setUp(self):
        is_required = os.environ.get("ATEN_OPS_REQUIRE_CUDA") == "1"
        if not (is_required or (aten_ops.built_with_cuda() and torch.cuda.is_available())):
            self.skipTest("there is no GPU, or this build has no CUDA kernels")
        super().setUp()

    @classmethod
    def tearDownClass(cls):
        # After a backward pass, autograd's thread for the GPU takes the GIL to drop its tensors.
        # If the interpreter is exiting by then, the process aborts.
        time.sleep(0.2)
        super().tearDownClass()


def _worker(rank, check, count, folder, ended):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/store", timedelta(seconds=120), world_size=count, rank=rank
    )
    check(torch.distributed.device_mesh.init_device_mesh("cpu", (count,)))
    # Gloo's threads may abort the process while the group or the interpreter ends, so neither does.
    # A failed check does not come here.
    ended.wait()
    sys.stdout.flush()
    os._exit(0)


def in_processes(check, count):
    """Runs check(mesh) on each rank of a mesh of CPU processes."""
    with tempfile.TemporaryDirectory() as folder:
        ended = torch.multiprocessing.get_context("spawn").Barrier(count)
        torch.multiprocessing.spawn(_worker, (check, count, folder, ended), nprocs=count)


def first(result):
    """The first result that is no index."""
    results = [result] if isinstance(result, torch.Tensor) else result
    return next(x for x in results if x.is_floating_point() or x.is_complex())


def differentiated(name, *arguments, **options):
    """A call that gives an operator's first result, and the gradients of its floating arguments."""
    tensors = filter(torch.is_tensor, tree_leaves(arguments))
    leaves = [x.requires_grad_() for x in tensors if x.is_floating_point()]

    def call():
        result = first(getattr(aten_ops, name)(*arguments, **options))
        return result.detach(), *torch.autograd.grad(result, leaves, result.detach())

    return call


def peak_bytes(call):
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        call()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return max(itertools.accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))


@dataclass(frozen=True)
class Row:
    operator: str
    shapes: str  # of the tensors, in a size n that varies; "labels" are n classes out of 3
    arguments: Callable  # all of them, from the tensors
    definition: Callable  # the first result in stock operators, from the same arguments
    split: tuple = ()  # for each tensor a dim, or None, along which shards need no communication
    keeps_16_bits: bool = False  # under autocast
    options: dict = field(default_factory=dict)  # keyword arguments
    is_first_order: bool = False  # whether backward is its only derivative
    opchecked: str = ""  # in place of an operator whose first result is an index, as opcheck fails

    def __str__(self):
        return f"{self.operator} of {self.shapes}, line {self.arguments.__code__.co_firstlineno}"

    def tensors(self, n=6, dtype=torch.float64, device="cpu"):
        def make(shape):
            if shape == "labels":
                return torch.randint(3, (n,), device=device)
            sizes = [n if size == "n" else int(size) for size in shape.split("×") if size != "()"]
            return torch.randn(sizes, device=device).to(dtype)

        return tuple(map(make, self.shapes.split()))

    def ours(self, *tensors):
        return getattr(aten_ops, self.operator)(*self.arguments(*tensors), **self.options)

    def defined(self, *tensors):
        return self.definition(*self.arguments(*tensors), **self.options)


def as_complex(x):
    return torch.complex(x[..., 0], x[..., 1])


@dataclass(frozen=True)
class Growth:
    sizes: dict  # the usual ones, by letter
    shapes: str  # of the random tensors
    work: str  # the sizes whose product it is
    arguments: Callable = lambda *tensors: tensors
    options: dict = field(default_factory=dict)  # keyword arguments
