"""The chain operators' derivatives."""

import itertools
import unittest
from functools import partial

import aten_ops
import torch
from chain.table import CHAINS
from support import NeedsCuda, first, peak_bytes
from torch import func
from torch.testing import assert_close


class Case(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        torch.manual_seed(0)
        self.lengths = torch.tensor([3, 1, 2], device=self.device)

    def random(self, *shape, dtype=torch.float64):
        return torch.randn(shape, dtype=dtype, device=self.device, requires_grad=True)


class Derivatives(Case):
    def test_gradcheck_in_both_modes_to_second_order(self):
        for name, leading in itertools.product(CHAINS, [(), (3,), (1, 2), (3, 2)]):
            scores = tuple(self.random(*s) for s in [(3, 3, 2), (*leading, 2, 2), (2,), (3, 2)])

            def f(*scores, name=name):
                return first(getattr(aten_ops, name)(*scores, self.lengths))

            with self.subTest(name, leading=leading):
                self.assertTrue(torch.autograd.gradcheck(f, scores, check_forward_ad=True))
                self.assertTrue(
                    torch.autograd.gradgradcheck(f, scores, check_fwd_over_rev=True, fast_mode=True)
                )

    def test_highest_derivatives_agree_with_enumeration(self):
        x = self.random(3, 3, 2)
        for name, order in [
            ("chain_log_partition", 3),
            ("chain_marginals", 2),
            ("chain_viterbi", 3),
        ]:
            for modes in itertools.product([func.jacrev, func.jacfwd], repeat=order):
                if name == "chain_log_partition" and func.jacrev not in modes:
                    continue  # it needs a third direction, and throws
                results = []
                for op in (getattr(aten_ops, name), CHAINS[name]):

                    def f(x, op=op):
                        scores = (x, x[0, 1:].cos(), x[1, 1] * 2, x[2].sin())
                        return first(op(*scores, self.lengths)).sin().sum()

                    for mode in modes:
                        f = mode(f)
                    results.append(f(x))
                with self.subTest(name, modes=[mode.__name__ for mode in modes]):
                    assert_close(*results)

    def test_impossible_sequence_has_zero_derivatives_of_each_order(self):
        x, transitions = self.random(3, 2), torch.full((2, 2), -torch.inf, device=self.device)
        for name in CHAINS:

            def f(x, name=name):
                return first(getattr(aten_ops, name)(x, transitions.double())).exp().sum()

            derivatives = [
                func.jacfwd(f),
                func.jacrev(f),
                func.hessian(f),
                func.jacrev(func.grad(f)),
            ]
            self.assertEqual([d(x).abs().sum().item() for d in derivatives], [0] * 4, name)

    def test_shared_transitions_need_memory_only_for_the_emissions(self):
        emissions = self.random(8, 256, 128, dtype=torch.float32)
        transitions = self.random(128, 128, dtype=torch.float32)
        leaves = (emissions, transitions)
        for name in CHAINS:

            def twice_differentiate(name=name):
                loss = first(getattr(aten_ops, name)(*leaves)).square().sum()
                gradients = torch.autograd.grad(loss, leaves, create_graph=True)
                torch.autograd.grad(sum(x.square().sum() for x in gradients), leaves)

            twice_differentiate()  # cuBLAS takes its workspace at the first call
            # A matrix for each step would take 128 times the emissions' memory, even in float32.
            ratio = peak_bytes(twice_differentiate) / emissions.nbytes
            self.assertTrue(1 < ratio < 64, (name, ratio))

    def test_lengths_on_the_cpu_compile(self):
        arguments = (self.random(3, 3, 2), self.random(2, 2), None, None)
        torch.compiler.reset()
        compiled = torch.compile(aten_ops.chain_marginals, fullgraph=True, backend="aot_eager")
        expected = CHAINS["chain_marginals"](*arguments, self.lengths)
        assert_close(compiled(*arguments, self.lengths.cpu()), expected)

    def test_viterbi_forgets_nothing_behind_a_mask(self):
        for dtype in (torch.float32, torch.float64):
            for mask in (-1e9, -1e30, torch.finfo(dtype).min):
                new = partial(torch.tensor, dtype=dtype, device=self.device)
                e, flat, all_masked = (
                    new([[0, 1], [0, 0], [0, 1]]),
                    new([[0, 0]] * 2),
                    new([mask] * 2),
                )
                calls = [
                    (torch.stack([e[0], all_masked, e[2]]), flat),
                    (e, flat + mask),
                    (e, flat, all_masked, all_masked / 2),
                    # The constraint leaves only the masked state.
                    (new([[0, 1], [mask, 0], [0, 1]]), new([[[0, -torch.inf]] * 2, [[0, 0]] * 2])),
                ]
                for number, arguments in enumerate(calls):
                    with self.subTest(number, mask=mask, dtype=dtype):
                        self.assertEqual(
                            aten_ops.chain_viterbi(*arguments).paths.tolist(), [1, 0, 1]
                        )

    def test_the_lowest_float64_is_possible(self):
        lowest = torch.finfo(torch.float64).min
        zeros = torch.zeros(2, 2, dtype=torch.float64, device=self.device)
        for arguments in [(zeros[:1] + lowest, zeros), (zeros, zeros + lowest)]:
            assert_close(aten_ops.chain_log_partition(*arguments).item(), lowest)
            assert_close(aten_ops.chain_viterbi(*arguments).scores.item(), lowest)
            assert_close(aten_ops.chain_marginals(*arguments), arguments[0] * 0 + 0.5)
        assert_close(aten_ops.chain_marginals(zeros + lowest, zeros), zeros + 0.5)


class DerivativesOnCuda(NeedsCuda, Derivatives):
    pass
