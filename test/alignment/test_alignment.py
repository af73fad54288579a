"""The alignment operators beside stock's and torchaudio's, and what only Python has."""

import importlib.util
import io
from functools import partial

import aten_ops
import numpy as np
import torch
from aten_ops import TokenSpan
from overridden import OverridesCase, overridden_in
from support import NeedsCuda, peak_bytes
from torch.autograd import forward_ad, gradcheck
from torch.nn import functional
from torch.testing import assert_close


def with_gradient(loss, x):
    x = x.detach().requires_grad_()
    result = loss(x)
    return result.detach(), torch.autograd.grad(result.sum(), x)[0]


class OnCpu(OverridesCase):
    def indices(self, sequences, frames, labels, classes):
        """The first sequence has no padding, and the last an empty target."""
        targets = torch.randint(1, classes, (sequences, labels))
        shares = torch.linspace(1, 0, sequences)
        given = targets, frames - (frames * (1 - shares) / 3).long(), (labels * shares).long()
        return tuple(each.to(self.device) for each in given)

    def torchaudio(self):
        if not importlib.util.find_spec("torchaudio"):
            self.skipTest("torchaudio is not installed")
        return importlib.import_module("torchaudio.functional")

    def test_ctc_equals_stock_in_float64(self):
        x, indices = self.random(120, 5, 9, dtype=torch.float64), self.indices(5, 120, 30, 9)
        for reduction in ("none", "sum", "mean"):
            ours = partial(aten_ops.ctc_loss, reduction=reduction)
            stock = partial(functional.ctc_loss, reduction=reduction)
            expected = with_gradient(lambda x, f=stock: f(x.log_softmax(2), *indices), x)
            assert_close(with_gradient(lambda x, f=ours: f(x, *indices), x), expected)
            assert_close(
                with_gradient(lambda x, f=ours: f(x.log_softmax(2), *indices), x), expected
            )

    def test_rnnt_equals_torchaudio(self):
        x = self.random(4, 20, 8, 6)
        indices = [each.int() for each in self.indices(4, 20, 7, 5)]
        indices[2].clamp_(min=1)  # on CUDA, torchaudio's loss of an empty target is wrong
        ours, theirs = (
            with_gradient(lambda x, f=f: f(x, *indices), x)
            for f in (aten_ops.rnnt_loss, self.torchaudio().rnnt_loss)
        )
        assert_close(ours, theirs, rtol=1e-5, atol=2e-5)

    def test_alignment_equals_torchaudios_where_nothing_ties(self):
        x = self.random(3, 300, 12, dtype=torch.float64).log_softmax(2)
        targets = self.indices(3, 300, 70, 12)[0]
        each = map(self.torchaudio().forced_align, x.split(1), targets.split(1))
        expected = [torch.cat(parts) for parts in zip(*each, strict=True)]
        assert_close(list(aten_ops.forced_align(x, targets)), expected, rtol=0, atol=0)

    def test_gradcheck(self):
        indices = self.indices(3, 6, 2, 4)
        for loss, shape in [(aten_ops.ctc_loss, (6, 3, 4)), (aten_ops.rnnt_loss, (3, 6, 3, 4))]:
            x = self.random(*shape, dtype=torch.float64).requires_grad_()
            for normalize in (True, False):
                call = partial(loss, reduction="none", normalize=normalize)
                self.assertTrue(gradcheck(lambda x, f=call: f(x, *indices, 0), x))

    def test_a_paths_scores_have_every_derivative(self):
        x, indices = self.random(3, 6, 4, dtype=torch.float64), self.indices(3, 6, 2, 4)

        def scores(x):
            return aten_ops.forced_align(x, *indices).scores.sin()

        self.assertTrue(gradcheck(scores, x.requires_grad_(), check_forward_ad=True))
        self.assertTrue(torch.autograd.gradgradcheck(scores, x, check_fwd_over_rev=True))

    def test_the_losses_refuse_other_derivatives(self):
        x, indices = self.random(6, 3, 4).requires_grad_(), self.indices(3, 6, 2, 4)
        (gradient,) = torch.autograd.grad(aten_ops.ctc_loss(x, *indices), x, create_graph=True)
        with self.assertRaisesRegex(NotImplementedError, "ctc_loss.* a second derivative"):
            gradient.square().sum().backward()
        with forward_ad.dual_level(), self.assertRaisesRegex(NotImplementedError, "forward-mode"):
            aten_ops.ctc_loss(forward_ad.make_dual(x.detach(), gradient.detach()), *indices)

    def test_indices_as_users_bring_them(self):
        x, indices = self.random(3, 9, 4, 5), self.indices(3, 9, 3, 5)
        calls = [
            partial(aten_ops.ctc_loss, x[:, :, 0].transpose(0, 1)),
            partial(aten_ops.forced_align, x[:, :, 0]),
            partial(aten_ops.rnnt_loss, x),
        ]
        for call in calls:
            for form in (list, tuple, np.array, partial(np.array, dtype=np.int32), torch.tensor):
                given = (form(each.tolist()) for each in indices)
                assert_close(call(*given, np.int64(0)), call(*indices, 0), rtol=0, atol=0)
            self.assertRaisesRegex(RuntimeError, "_lengths", call, indices[0], [9, 9, 8.5], [1] * 3)

    def test_one_sequence_in_each_of_stocks_forms(self):
        x, target = self.random(9, 5), self.tensor([1, 3, 3])
        expected = functional.ctc_loss(x.log_softmax(1), target, [8], [3], reduction="none")
        padded = self.tensor([1, 3, 3, -100])
        for given in [(target, 8, 3), (target[None], [8], (3,)), (padded, self.tensor(8), 3)]:
            assert_close(aten_ops.ctc_loss(x, *given, reduction="none"), expected)

    def test_module(self):
        criterion = aten_ops.CTCLoss(4, "sum", zero_infinity=True, normalize=False)
        stored = io.BytesIO()
        torch.save(criterion, stored)
        with torch.serialization.safe_globals([aten_ops.CTCLoss]):
            loaded = torch.load(io.BytesIO(stored.getvalue()))
        arguments = self.random(3, 2, 5), [[0, 1, 1], [2, 0, 0]], [3, 3], [3, 1]
        self.assertEqual(
            loaded(*arguments), aten_ops.ctc_loss(*arguments, 4, "sum", True, normalize=False)
        )
        self.assertIn("blank=4, reduction='sum', zero_infinity=True", repr(loaded))
        self.assertRaisesRegex(ValueError, "CTCLoss.*'max'", aten_ops.CTCLoss, reduction="max")

    def test_token_spans(self):
        labels = self.tensor([[2, 2, 0, 2, 1, -1], [-1] * 6])
        scores = self.tensor([[-1, -2, -9, -4, -5, 0], [-torch.inf] * 6])
        spans = [TokenSpan(2, 0, 2, -1.5), TokenSpan(2, 3, 4, -4), TokenSpan(1, 4, 5, -5)]
        self.assertEqual(aten_ops.token_spans(labels, scores), [spans, []])
        self.assertEqual(aten_ops.token_spans(labels[0], scores[0], 2), [(0, 2, 3, -9), spans[2]])
        self.assertRaisesRegex(ValueError, "integer labels", aten_ops.token_spans, scores, labels)
        self.assertRaisesRegex(ValueError, r"\[6\]", aten_ops.token_spans, labels, scores[0])

    def peak(self, call):
        if self.device == "cpu":
            return peak_bytes(call)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before

    def test_a_transducer_keeps_a_few_numbers_for_each_node(self):
        for shape in [(2, 200, 30, 256), (2, 4, 1500, 256)]:
            x = self.random(*shape).requires_grad_()
            indices = self.indices(2, shape[1], shape[2] - 1, 200)
            self.assertLess(self.peak(partial(aten_ops.rnnt_loss, x, *indices)), x.nbytes / 8)

    def test_the_override_keeps_stocks_gradient(self):
        x = self.random(30, 4, 6, dtype=torch.float64)
        targets, frames, labels = self.indices(4, 30, 7, 6)
        joined = targets[torch.arange(7, device=self.device) < labels[:, None]]
        with_blanks = targets.index_fill(1, self.tensor(0), 0)
        for given, name in [
            ((targets, frames, labels), "ctc_loss.Tensor"),
            ((with_blanks, frames.cpu(), labels.int()), "ctc_loss.Tensor"),
            ((joined, frames.tolist(), labels.tolist()), "ctc_loss.IntList"),
        ]:
            call = partial(with_gradient, lambda x, g=given: functional.ctc_loss(x, *g), x)
            self.assertEqual(self.assert_as_stock(call, torch.float64), {name})
            with torch.inference_mode():
                inferred = self.assert_as_stock(partial(functional.ctc_loss, x, *given))
            self.assertEqual(inferred, {name})

    def test_the_override_takes_what_cudnn_would(self):
        x, targets = self.random(30, 4, 6), torch.randint(1, 6, (20,), dtype=torch.int32)
        lengths = self.tensor([[30] * 4, [5] * 4], dtype=torch.int32)
        for given, name in [
            ((targets, *lengths.tolist()), "ctc_loss.IntList"),
            ((targets.to(self.device), *lengths), "ctc_loss.Tensor"),
        ]:
            call = partial(
                with_gradient, lambda x, g=given: torch.nn.CTCLoss()(x.log_softmax(2), *g), x
            )
            self.assertIn(name, self.assert_as_stock(call))

    def test_the_override_leaves_stock_its_refusals(self):
        x, target = self.random(5, 1, 3), self.tensor([[1, 2]])
        for arguments in [
            (x, target, [6], [2]),
            (x, target, self.tensor([5]), self.tensor([3])),
            (x, target, [5, 5], [2]),
            (x, target[0], [5], [1]),
            (x[:, 0], target[0], [5], [1]),
            (x, target, [5], [2], 3),
            (x.half(), target, [5], [2]),
            (x[:, :0], target[:0], [], []),
        ]:
            with self.subTest(arguments=arguments[1:]):
                reached = self.assert_as_stock(partial(functional.ctc_loss, *arguments))
                self.assertEqual(reached, set())
        error = overridden_in(partial(functional.ctc_loss, x, torch.tensor([[1, 3]]), [5], [2]))[0]
        self.assertRegex(repr(error), "IndexError.* got 3 at place 1")


class OnCuda(NeedsCuda, OnCpu):
    def test_indices_on_the_cpu_do_not_wait_for_the_gpu(self):
        x, lengths = self.random(9, 2, 4), torch.tensor([9, 7]).pin_memory()
        expected = aten_ops.ctc_loss(x, [[1], [2]], lengths, [1, 1])
        torch.cuda._sleep(10**9)
        actual = aten_ops.ctc_loss(x, [[1], [2]], lengths, [1, 1])
        self.assertFalse(torch.cuda.current_stream().query())
        lengths.zero_()
        self.assertEqual(actual, expected)

    def test_an_hour_aligns_in_under_2_gib(self):
        frames, labels = 180_000, 50_000
        target = torch.arange(labels, device="cuda") % 31 + 1
        path = torch.zeros(frames, dtype=torch.int64, device="cuda")
        path[torch.randperm(frames, device="cuda")[:labels].sort().values] = target
        # Each frame's best class leads by less than a float32 total could tell.
        x = torch.full((frames, 32), -3.001, device="cuda").scatter_(1, path[:, None], -3.0)
        self.assertLess(self.peak(partial(aten_ops.forced_align, x, target)), 2**31)
        self.assertTrue(aten_ops.forced_align(x, target).labels.equal(path))
