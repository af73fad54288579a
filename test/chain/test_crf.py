"""The CRF module."""

import copy
import importlib.util
import io
import itertools
import math
import re
import tempfile
import unittest

import aten_ops
import numpy as np
import torch
from chain.table import CHAINS, path_scores
from chain.test_chains import Case
from support import NeedsCuda
from torch import func
from torch.nn.functional import one_hot
from torch.testing import assert_close

BIO = torch.tensor([[True, True, False], [True, True, True], [True, True, True]])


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

    def test_a_hopeless_sequence_loses_inf_and_harms_no_other(self):
        tags = torch.tensor([[0, 2, 0], [0, 0, 0], [1, 2, 0]], device=self.device)
        with torch.no_grad():
            self.emissions[1, 1] = -torch.inf
        leaves = [self.emissions, *self.crf.parameters()]
        for given in (tags, one_hot(tags, 3).bool()):
            losses = self.crf(self.emissions, given, reduction="none")
            self.assertEqual(losses[:2].tolist(), [torch.inf] * 2)
            alone = self.crf(self.emissions[2], tags[2])
            assert_close(*(torch.autograd.grad(x.sum(), leaves) for x in (losses, alone)))

    def test_a_small_loss_keeps_its_digits(self):
        crf, tags = aten_ops.CRF(2, device=self.device), [0] * 1000
        for lead, base in [(15, 0), (20.5, 1000), (60, -3)]:
            emissions = torch.tensor([base + lead, base], dtype=torch.float32, device=self.device)
            emissions = emissions.repeat(1000, 1).requires_grad_()
            loss = crf(emissions, tags)
            self.assertGreaterEqual(loss.item(), 0)
            assert_close(loss.item(), 1000 * math.log1p(math.exp(-lead)), rtol=1e-3, atol=1e-9)
            slope = torch.autograd.grad(loss, emissions)[0][500, 0].item()
            assert_close(slope, -math.exp(-lead), rtol=1e-3, atol=1e-14)

    def test_masked_steps_are_skipped(self):
        emissions, tags = self.random(4, 6, 3), torch.randint(2, (4, 6), device=self.device)
        rows = [[0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 0, 1], [0] * 6, [1, 1, 1, 0, 0, 0]]
        mask = torch.tensor(rows, device=self.device).bool()
        spoilt = emissions.where(mask[..., None], torch.nan)
        alone = [self.crf(emissions[b, mask[b]], tags[b, mask[b]]) for b in (0, 1, 3)]
        expected = torch.stack([*alone[:2], alone[0] * 0, alone[2]])
        leaves = [emissions, *self.crf.parameters()]
        wider = mask.index_fill(0, self.lengths[2], True)
        for given, options in [
            (tags, {"mask": mask}),
            (tags.int(), {"mask": np.array(rows)}),
            (tags.where(mask, -100), {}),
            (tags.where(mask, 9).tolist(), {"ignore_index": 9}),
            (tags.where(wider, -100), {"lengths": [6, 6, 0, 5], "mask": wider | (tags == 0)}),
            (one_hot(tags, 3).bool(), {"mask": rows}),
        ]:
            losses = self.crf(spoilt, given, reduction="none", **options)
            assert_close(losses, expected)
            assert_close(
                *(
                    torch.autograd.grad(x.sum(), leaves, retain_graph=True)
                    for x in (losses, expected)
                )
            )
        assert_close(self.crf(spoilt, tags, None, "token_mean", mask=mask), expected.sum() / 10)
        for method, nothing in [(self.crf.decode, -1), (self.crf.marginals, 0)]:
            result = method(spoilt, mask=mask)
            self.assertTrue(result[~mask].eq(nothing).all())
            assert_close(result[1, mask[1]], method(emissions[1, mask[1]]))

    def test_partial_labels_sum_over_what_they_allow(self):
        allowed = torch.tensor([[1, 1, 0], [1, 1, 1], [0, 0, 1]], device=self.device).bool()
        each = [[first, second, 2] for first in (0, 1) for second in (0, 1, 2)]
        losses = self.crf(self.emissions[:1].expand(6, 3, 3), each, reduction="none")
        assert_close(self.crf(self.emissions[0], allowed), -(-losses).logsumexp(0))

    def test_a_subclass_keeps_its_layers_and_its_loss(self):
        class Own(aten_ops.CRF):
            def loss(self, emissions, tags):
                return super().loss(emissions, tags) + 100

        crf = Own(3, device=self.device)
        crf.layer = torch.nn.Linear(3, 3)
        crf.reset_parameters()
        self.assertTrue(crf.layer.weight.any())
        self.assertGreater(crf(self.emissions, [[0] * 3] * 3), 100)

    def test_errors_name_the_module_and_the_argument(self):
        e, tags = self.emissions, self.tags.clamp(0, 2)
        for pattern, call in {
            "emissions": lambda: self.crf.decode(e[..., :2]),
            "tags.*float32": lambda: self.crf(e, tags.float()),
            r"bool tags .* \(3, 3, 3\)": lambda: self.crf(e, tags.bool()),
            "mask.*float32": lambda: self.crf.marginals(e, mask=torch.zeros(3, 3)),
            r"lengths .* \(2,\)": lambda: self.crf.decode(e, [1, 2]),
            r"each of lengths .* 4": lambda: self.crf(e, tags, [1, 4, 2]),
        }.items():
            self.assertRaisesRegex((RuntimeError, ValueError), f"CRF: expected {pattern}", call)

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
        self.assertEqual(set(aten_ops.CRF(3).state_dict()), names)

    def test_bad_arguments_are_refused(self):
        self.assertRaisesRegex(ValueError, "got 0", aten_ops.CRF, 0)
        self.assertRaisesRegex(ValueError, r"shape \(3, 3\)$", aten_ops.CRF, 3, allowed_end=BIO)
        self.assertRaisesRegex(ValueError, "int64", aten_ops.CRF, 3, allowed_transitions=BIO.long())
        self.assertRaisesRegex(
            ValueError, "'max'", self.crf, self.emissions, self.tags, None, "max"
        )
        self.assertRaisesRegex(
            IndexError,
            "CRF: .* tags .* got 7",
            self.crf.cpu(),
            self.emissions.cpu(),
            self.tags.cpu(),
        )


class CrfOnCuda(NeedsCuda, Crf):
    def test_masks_and_lengths_do_not_wait_for_the_gpu(self):
        def call():
            self.crf(
                self.emissions, self.tags, [3, 1, 2], "token_mean", mask=[[1, 0, 1]] * 3
            ).backward()
            self.crf.decode(self.emissions, [3, 1, 2])
            self.crf.marginals(self.emissions, mask=self.tags >= 0)

        call()
        torch.cuda._sleep(10**9)
        call()
        self.assertFalse(torch.cuda.current_stream().query())


def constrained(form=torch.tensor):
    return aten_ops.CRF(
        3, allowed_transitions=form(BIO.tolist()), allowed_start=form(BIO[0].tolist())
    )


class Constraints(unittest.TestCase):
    def assert_constrained(self, crf):
        crf.reset_parameters()
        self.assertTrue(crf.allowed_transitions.equal(BIO))
        self.assertEqual(
            crf.decode(torch.tensor([[1.0, 0, 9], [9, 0, 0], [0, 1, 2]])).tolist(), [0, 0, 1]
        )

    def test_they_survive_the_meta_device(self):
        with torch.device("meta"):
            born = [
                constrained(form)
                for form in (list, np.array, lambda x: torch.tensor(x, device="cpu"))
            ]
        for crf in (*born, constrained().to("meta"), constrained()):
            self.assert_constrained(copy.deepcopy(crf).half().float().to_empty(device="cpu"))
            crf.load_state_dict(aten_ops.CRF(3).state_dict(), assign=True)
            self.assert_constrained(crf)

    def test_those_that_never_had_values_need_a_checkpoint(self):
        with torch.device("meta"):
            crf = constrained()
        crf.to_empty(device="cpu")
        self.assertRaisesRegex(
            RuntimeError, "allowed_transitions .* meta", crf.decode, torch.ones(2, 3)
        )
        self.assertRaisesRegex(
            RuntimeError, "Missing", crf.load_state_dict, aten_ops.CRF(3).state_dict()
        )
        crf.load_state_dict(constrained().state_dict())
        self.assert_constrained(crf)

    def test_they_are_stored(self):
        plain, file = aten_ops.CRF(3), io.BytesIO()
        plain.load_state_dict(constrained().state_dict())
        torch.save(plain, file)
        self.assert_constrained(torch.load(io.BytesIO(file.getvalue()), weights_only=False))

    @unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
    def test_they_survive_from_pretrained(self):
        from transformers import PretrainedConfig, PreTrainedModel

        def model_with(make):
            class Model(PreTrainedModel):
                config_class = PretrainedConfig

                def __init__(self, config):
                    super().__init__(config)
                    self.layer, self.crf = torch.nn.Linear(2, 2), make()
                    self.post_init()

            return Model

        def reloaded(saved, make):
            with tempfile.TemporaryDirectory() as folder:
                model_with(saved)(PretrainedConfig()).save_pretrained(folder)
                return model_with(make).from_pretrained(folder).crf

        self.assert_constrained(reloaded(constrained, constrained))
        self.assert_constrained(reloaded(torch.nn.Identity, lambda: constrained(list)))
        self.assert_constrained(reloaded(lambda: aten_ops.CRF(3), lambda: constrained(np.array)))
        lacking = reloaded(torch.nn.Identity, constrained)
        self.assertRaisesRegex(RuntimeError, "meta device", lacking.decode, torch.ones(2, 3))

    def test_names_allow_just_the_well_formed_sequences(self):
        for labels, entity in [
            ("O B-x I-x B-y-z I-y-z", r"B-(\S+) (I-\2 )*"),
            ("O B-x I-x E-x S-x B-y E-y", r"S-\S+ |B-(\S+) (I-\2 )*E-\2 "),
            ("B I L U O", "U |B (I )*L "),
        ]:
            names = labels.split()
            crf = aten_ops.CRF.from_labels(dict(reversed(list(enumerate(names)))))
            tags = list(itertools.product(range(len(names)), repeat=3))
            losses = crf(torch.zeros(len(tags), 3, len(names)), tags, reduction="none")
            texts = ("".join(f"{names[tag]} " for tag in each) for each in tags)
            expected = [bool(re.fullmatch(f"(O |{entity})*", text)) for text in texts]
            self.assertEqual(losses.isfinite().tolist(), expected)
        self.assertRaisesRegex(ValueError, "'LABEL_0'", aten_ops.CRF.from_labels, ["O", "LABEL_0"])
