"""Requests that are too large fail quickly and clearly, and harm nothing."""

import contextlib
import gc
import time
import unittest

import aten_ops
import torch
from support import NeedsCuda, differentiated, first
from tables import EXPANDED, OUT_OF_MEMORY


class LimitsOnCpu(unittest.TestCase):
    device = "cpu"

    def on_batch(self, name, count):
        def ones(*shape):
            return torch.ones((), device=self.device).expand(count, *shape)

        labels = torch.tensor(0, device=self.device).expand(count)
        return first(getattr(aten_ops, name)(*EXPANDED[name](ones, labels)))

    def test_a_result_larger_than_any_memory_throws_at_once_and_the_next_call_works(self):
        for name in EXPANDED:
            with self.subTest(name):
                expected = self.on_batch(name, 5)
                start = time.monotonic()
                self.assertRaisesRegex(RuntimeError, "memory", self.on_batch, name, 2**44)
                self.assertLess(time.monotonic() - start, 5)
                self.assertTrue(self.on_batch(name, 5).equal(expected))

    def test_so_does_a_small_result_that_needs_such_a_workspace(self):
        one = torch.ones((), device=self.device)
        for call in (
            lambda n: aten_ops.logsumexp(one.expand(n << 11), 0),
            lambda n: aten_ops.multi_margin_loss(one.expand(n << 11), one.long()),
            lambda n: aten_ops.chain_log_partition(one.expand(n, 2), one.expand(2, 2)),
        ):
            with self.subTest(line=call.__code__.co_firstlineno):
                start = time.monotonic()
                errors = (RuntimeError, MemoryError)
                self.assertRaisesRegex(errors, "memory|bad_alloc|thread blocks", call, 2**47)
                self.assertLess(time.monotonic() - start, 5)
                self.assertTrue(call(8).isfinite())

    def test_products_and_chains_refuse_more_than_2_to_the_48_elements(self):
        one = torch.ones((), device=self.device)
        for n in (2**45, 2**57, 2**58):
            a, square = one.expand(16, n), one.expand(16, 16)
            for name in ("log_matmul", "max_matmul", "chain_log_partition"):
                arguments = (a.T, square) if "chain" in name else (a, a.T)
                with self.assertRaisesRegex(RuntimeError, f"{name}: .* at most 2.48 elements"):
                    getattr(aten_ops, name)(*arguments)


class LimitsOnCuda(NeedsCuda, LimitsOnCpu):
    def test_more_than_25_dimensions_that_cannot_be_merged_are_refused(self):
        def scrambled(rank):
            return torch.randn([2] * rank, device="cuda").permute(*reversed(range(rank)))

        x = scrambled(25)
        torch.testing.assert_close(aten_ops.softmax(x, 0), x.softmax(0))
        self.assertRaisesRegex(RuntimeError, "at most 25", aten_ops.softmax, scrambled(27), 0)

    def test_2_to_the_31_thread_blocks_are_refused(self):
        x = torch.ones((), device="cuda").expand(2**46)
        self.assertRaisesRegex(RuntimeError, r"fewer than 2\^31", aten_ops.logsumexp, x, 0)

    def run_out_of_memory(self, name, shapes, others):
        """With ever more memory, a call throws until it gives the usual bits."""
        # No tensor may lie in a larger block that the allocator holds from before.
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        inputs = [torch.randn(shape, device="cuda").div_(16) for shape in shapes]
        call = differentiated(name, *inputs, *others)
        held = torch.cuda.memory_reserved()
        expected = [x.cpu() for x in call()]
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties().total_memory
        actual = []
        for megabytes in range(0, 4000, 8):
            torch.cuda.set_per_process_memory_fraction((held + megabytes * 2**20) / total)
            with contextlib.suppress(torch.OutOfMemoryError):
                actual = [x.cpu() for x in call()]
                break
        torch.cuda.set_per_process_memory_fraction(1.0)
        self.assertGreater(megabytes, 0)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)

    def test_memory_may_run_out_at_any_point(self):
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        for name, (shapes, others) in OUT_OF_MEMORY.items():
            with self.subTest(name):
                self.run_out_of_memory(name, shapes, others)
