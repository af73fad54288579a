"""The chain operators' derivatives, and the CRF module."""

import itertools
import unittest

import aten_ops
import torch
from chain.table import CHAINS, path_scores
from support import NeedsCuda, first, peak_bytes
from torch import func
from torch.testing import assert_close

BIO = torch.tensor([[True, True, False], [True, True, True], [True, True, True]])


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


class Crf(Case):
    def setUp(self):
        super().setUp()
        self.crf = aten_ops.CRF(
            3, allowed_transitions=BIO, allowed_start=BIO[0], device=self.device
        ).double()
        for parameter in self.crf.parameters():
            torch.nn.init.normal_(parameter)
        self.emissions = self.random(3, 3, 3)
        self.tags = torch.tensor([[1, 2, 0], [0, -100, 7], [0, 1, -1]], device=self.device)

    def arguments(self):
        allowed = BIO.to(self.device)
        transitions = self.crf.transitions.where(allowed, -1e3)
        start = self.crf.start_transitions.where(allowed[0], -1e3)
        return self.emissions, transitions, start, self.crf.end_transitions, self.lengths

    def test_loss_is_the_negative_log_likelihood(self):
        paths = torch.tensor([1 + 2 * 3, 0, 1 * 3], device=self.device)
        leaves = [self.emissions, *self.crf.parameters()]
        for reduction in ("none", "sum", "mean"):
            scores, _ = path_scores(*self.arguments())
            expected = torch.nn.functional.cross_entropy(scores, paths, reduction=reduction)
            loss = self.crf(self.emissions, self.tags, self.lengths, reduction)
            assert_close(loss, expected)
            assert_close(*(torch.autograd.grad(x.sin().sum(), leaves) for x in (loss, expected)))

    def test_marginals_and_decoding_obey_the_constraints(self):
        with torch.no_grad():
            self.emissions[:, :, 2] += 5
        scores, visits = path_scores(*self.arguments())
        best = visits[torch.arange(3), scores.argmax(1)]
        expected = best.argmax(2).where(best.any(2), -1)
        assert_close(self.crf.decode(self.emissions, self.lengths), expected)
        marginals = self.crf.marginals(self.emissions, self.lengths)
        assert_close(marginals, CHAINS["chain_marginals"](*self.arguments()))
        self.assertEqual(marginals[:, 0, 2].tolist(), [0, 0, 0])

    def test_forbidden_tags_have_infinite_loss(self):
        tags = torch.tensor([0, 2, 0], device=self.device)
        self.assertEqual(self.crf.loss(self.emissions[0], tags).item(), torch.inf)

    def test_loss_keeps_its_digits_in_16_bits(self):
        emissions = (self.emissions.detach() + 100).bfloat16()
        loss = self.crf.bfloat16()(emissions, self.tags, self.lengths)
        expected = self.crf.double()(emissions.double(), self.tags, self.lengths)
        assert_close(loss, expected.float(), rtol=0, atol=1e-4)

    def test_compiles_and_gives_gradients_for_each_sequence(self):
        inputs = (self.emissions, self.tags, self.lengths)
        torch.compiler.reset()
        compiled = torch.compile(self.crf, fullgraph=True, dynamic=True, backend="aot_eager")
        parameters = dict(self.crf.named_parameters())

        def gradient(loss):
            return torch.autograd.grad(loss, self.crf.transitions)[0]

        assert_close(gradient(compiled(*inputs)), gradient(self.crf(*inputs)))
        of_one = func.grad(lambda values, *one: func.functional_call(self.crf, values, one))
        each = func.vmap(of_one, (None, 0, 0, 0))(parameters, *inputs)["transitions"]
        loop = [gradient(self.crf(*one)) for one in zip(*inputs, strict=True)]
        assert_close(each, torch.stack(loop))

    def test_state_has_the_names_of_pytorch_crf(self):
        names = {"start_transitions", "end_transitions", "transitions"}
        self.assertEqual(set(self.crf.state_dict()), names)

    def test_bad_arguments_are_refused(self):
        self.assertRaisesRegex(ValueError, "got 0", aten_ops.CRF, 0)
        self.assertRaisesRegex(ValueError, r"shape \(3, 3\)$", aten_ops.CRF, 3, allowed_end=BIO)
        self.assertRaisesRegex(ValueError, "int64", aten_ops.CRF, 3, allowed_transitions=BIO.long())
        self.assertRaisesRegex(
            ValueError, "'max'", self.crf, self.emissions, self.tags, None, "max"
        )
        self.assertRaisesRegex(
            IndexError, "got -100", self.crf.cpu(), self.emissions.cpu(), self.tags.cpu()
        )


class DerivativesOnCuda(NeedsCuda, Derivatives):
    pass


class CrfOnCuda(NeedsCuda, Crf):
    pass
