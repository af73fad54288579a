"""Posteriors, filters, samples and bands."""

from functools import partial

import aten_ops
import torch
from aten_ops import Bands
from chain.table import as_matrices, path_scores
from chain.test_chains import Case
from support import NeedsCuda, peak_bytes
from torch import func
from torch.testing import assert_close


class OnCpu(Case):
    def scores(self, *leading):
        return tuple(self.random(*s) for s in [(3, 3, 2), (*leading, 2, 2), (2,), (3, 2)])

    def test_gradcheck_of_every_result(self):
        def finite(results):
            return tuple(x.nan_to_num(neginf=0) for x in results)

        for leading in [(), (3,), (1, 2)]:
            calls = [
                lambda e, a, s, f: finite(aten_ops.chain_posterior(e, a, s, f, self.lengths)),
                lambda e, a, s, f: finite(aten_ops.chain_filter(e, a, s + f, self.lengths)),
            ]
            for call in calls:
                self.assertTrue(torch.autograd.gradcheck(call, self.scores(*leading)))
        for leading in [(), (3,)]:
            self.assertTrue(
                torch.autograd.gradcheck(
                    lambda e, a, *rest: aten_ops.chain_marginals(
                        e, Bands(a, [0, -1]), *rest, self.lengths
                    ),
                    self.scores(*leading),
                )
            )

    def test_a_tiny_marginal_keeps_its_logarithm_and_its_gradient(self):
        for states in (2, 9):
            e, a = (
                self.random(3, states, dtype=torch.float32),
                self.random(states, states, dtype=torch.float32),
            )
            far = e.index_add(0, self.lengths[1], torch.eye(states, device=self.device)[:1] * -2000)
            ours = aten_ops.chain_posterior(far, a).log_marginals[1, 0]
            scores, visits = path_scores(far.double(), a.double())
            expected = scores[visits[:, 1, 0] == 1].logsumexp(0) - scores.logsumexp(0)
            assert_close(ours, expected.float())
            assert_close(
                *(torch.autograd.grad(x, (e, a), retain_graph=True) for x in (ours, expected))
            )

    def test_further_derivatives_are_refused(self):
        e, a, *_ = self.scores()
        for call in (
            lambda e: aten_ops.chain_posterior(e, a).log_marginals.sum(),
            lambda e: aten_ops.chain_filter(e, a).log_filtered.sum(),
            lambda e: aten_ops.chain_log_partition(e, Bands(a, [0, 1])).sum(),
        ):
            self.assertRaisesRegex(NotImplementedError, "forward-mode", func.jacfwd(call), e)
            self.assertRaisesRegex(NotImplementedError, "second", func.jacrev(func.grad(call)), e)

    def test_a_stream_can_be_filtered_in_chunks(self):
        e, a = self.random(2, 9, 4), self.random(4, 4)
        head = aten_ops.chain_filter(e[:, :5], a)
        tail = aten_ops.chain_filter(e[:, 5:], a, aten_ops.log_matmul(head.log_filtered[:, -1], a))
        joined = [torch.cat(pair, 1) for pair in zip(head, tail, strict=True)]
        assert_close(joined, list(aten_ops.chain_filter(e, a)))

    def test_samples_have_the_frequencies_of_their_paths(self):
        count = 200_000
        e, a, s = self.random(2, 3, 3), self.random(2, 2, 3, 3).detach(), self.random(3)
        a[:, 0, 1, 2] = -torch.inf
        paths = aten_ops.chain_sample(e, a, s, num_samples=count)
        numbers = (paths * self.lengths.new_tensor([1, 3, 9])).sum(2).T
        seen = torch.stack([each.bincount(minlength=27) for each in numbers])
        expected = count * path_scores(e, a.clamp(min=-1e4), s)[0].softmax(1)
        self.assertFalse(seen[expected == 0].any())
        self.assertLess(((seen - expected) / expected.sqrt()).nan_to_num().abs().max(), 4.5)

    def test_long_samples_have_the_posteriors_counts(self):
        e, a = self.random(60, 4), self.random(4, 4) + 2 * torch.eye(4, device=self.device)
        paths = aten_ops.chain_sample(e, a, num_samples=20_000)
        seen = (4 * paths[:, :-1] + paths[:, 1:]).flatten().bincount().view(4, 4) / 20_000
        assert_close(
            seen.double(), aten_ops.chain_posterior(e, a).transition_counts, rtol=0, atol=0.15
        )

    def test_samples_follow_the_generator_under_each_feature(self):
        e, a = self.random(3, 30, 5).detach(), self.random(5, 5).detach()
        draw = partial(aten_ops.chain_sample, lengths=[30, 0, 7], num_samples=2)
        generator = torch.Generator(self.device)
        first, again = (draw(e, a, generator=generator.manual_seed(1)) for _ in range(2))
        self.assertTrue(first.equal(again))
        self.assertFalse(first.equal(draw(e, a, generator=generator)))
        self.assertEqual(first.ge(0).sum(2).tolist(), [[30, 0, 7]] * 2)

        def seeded(function, *arguments):
            torch.manual_seed(1)
            return function(*arguments)

        compiled = torch.compile(draw, fullgraph=True, backend="aot_eager")
        self.assertTrue(seeded(compiled, e, a).equal(seeded(draw, e, a)))
        for randomness in ("same", "different"):
            for member in (partial(draw, e), lambda _: draw(e, a)):
                pair = func.vmap(member, randomness=randomness)(torch.stack([a, a]))
                self.assertEqual(pair[0].equal(pair[1]), randomness == "same")
        self.assertRaisesRegex(RuntimeError, "num_samples", draw, e, a, num_samples=-1)

    def test_bands_find_the_monotonic_alignment(self):
        e = self.random(40, 9)
        only = torch.eye(9, device=self.device).double().log()
        bands = Bands(torch.zeros_like(e[:2]), (0, 1))
        scores, path = aten_ops.chain_viterbi(e, bands, only[0], only[-1])
        self.assertEqual(path.unique_consecutive().tolist(), list(range(9)))
        assert_close(
            scores, aten_ops.chain_viterbi(e, as_matrices(bands), only[0], only[-1]).scores
        )

    def test_bands_take_no_memory_for_a_matrix(self):
        e, a = (
            self.random(3, 100_000, dtype=torch.float32),
            self.random(70, 100_000, dtype=torch.float32),
        )
        bands = Bands(a, range(-35, 35))
        peak = peak_bytes(lambda: aten_ops.chain_log_partition(e, bands).backward())
        self.assertLess(peak, 8 * a.nbytes)
        assert_close(a.grad.sum().item(), 2.0, rtol=1e-4, atol=0)

    def test_bad_bands_are_refused(self):
        e, a, *_ = self.scores()
        for offsets, pattern in [
            ([0, 0], "offsets that differ"),
            ([], "one or more"),
            ([0], r"\(K, S\)"),
        ]:
            self.assertRaisesRegex(
                RuntimeError, pattern, aten_ops.chain_viterbi, e, Bands(a, offsets)
            )
        self.assertRaisesRegex(TypeError, "Bands", aten_ops.chain_sample, e, Bands(a, [0, 1]))


class OnCuda(NeedsCuda, OnCpu):
    def test_a_graph_draws_new_samples(self):
        e, a = self.random(2, 50, 5).detach(), self.random(5, 5).detach()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            paths = aten_ops.chain_sample(e, a)
        graph.replay()
        before = paths.clone()
        graph.replay()
        self.assertFalse(paths.equal(before))
