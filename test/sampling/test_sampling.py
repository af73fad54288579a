"""The Python functions, PyTorch's features, and transformers' generate."""

import importlib.util
import unittest
from functools import partial

import aten_ops
import numpy as np
import torch
from sampling.table import filtered
from support import Case, NeedsCuda, in_processes
from torch import func
from torch.testing import assert_close

from toolchain import snippets

SETTINGS = {"temperature": 0.5, "top_k": 5, "top_p": 0.9, "min_p": 0.0625}


def ours(x, temperature, top_k, seeds):
    settings = SETTINGS | {"temperature": temperature, "top_k": top_k}
    indices, log_probs = aten_ops.sample(x, **settings, seeds=seeds)
    return aten_ops.filter_logits(x, **settings).exp().sum(-1) + log_probs.sin(), indices


def defined(x, temperature, top_k, indices):
    kept = filtered(x, **SETTINGS | {"temperature": temperature, "top_k": top_k})
    log_probs = kept.clamp(min=-1e4).log_softmax(-1).gather(-1, indices[..., None])[..., 0]
    return kept.exp().sum(-1) + log_probs.sin()


def arguments(*rows, device="cpu"):
    x, temperature = torch.randn(*rows, 9).double(), torch.rand(rows).double() + 0.5
    return [
        each.to(device)
        for each in (x, temperature, torch.randint(8, rows), torch.randint(99, rows))
    ]


def with_gradients(function, x, temperature, *rest):
    leaves = x.detach().requires_grad_(), temperature.detach().requires_grad_()
    result, indices = function(*leaves, *rest)
    return result, indices, *torch.autograd.grad(result.sum(), leaves)


class OnCpu(Case):
    def test_settings_may_be_numbers_lists_arrays_or_tensors(self):
        x, seeds = self.random(3, 40), [4, 5, 6]
        expected = aten_ops.sample(x, **SETTINGS, seeds=seeds)
        assert_close(aten_ops.filter_logits(x, **SETTINGS), filtered(x, **SETTINGS))
        forms = (list, np.array, torch.tensor, self.tensor, lambda v: self.tensor(v[0]))
        for name, value in SETTINGS.items():
            for form in (*forms, lambda v: np.array(v)[0]):
                given = SETTINGS | {name: form([value] * 3)}
                assert_close(aten_ops.sample(x, **given, seeds=np.int32(seeds)), expected)
        assert_close(aten_ops.filter_logits(x, top_k=None, top_p=None), x)

    def test_bad_settings_are_named(self):
        x = self.random(2, 4)
        for settings, message in [
            ({"top_p": [0.5, 2]}, "top_p to be in .* got 2"),
            ({"top_k": [1, 2], "min_p": -1}, "min_p to be in .* got -1"),
            ({"top_k": [1.5, 2]}, "top_k to be Long or Int"),
            ({"top_k": 1.5}, "top_k"),
        ]:
            self.assertRaisesRegex(RuntimeError, message, aten_ops.sample, x, **settings)

    def test_masks_of_any_size_are_never_drawn(self):
        x, seeds = self.random(200, 30), list(range(200))
        is_masked = torch.arange(30, device=self.device) % 3 > 0
        results = [
            aten_ops.sample(x.masked_fill(is_masked, mask), top_k=20, top_p=0.9, seeds=seeds)
            for mask in (-torch.inf, -1e9, torch.finfo().min)
        ]
        assert_close(results[1:], results[:1] * 2)
        self.assertFalse(is_masked[results[0].indices].any())

    def test_derivatives_of_each_order_and_mode(self):
        x, temperature, top_k, seeds = arguments(4, device=self.device)
        indices = ours(x, temperature, top_k, seeds)[1]
        pair = lambda *s: ours(*s, top_k, seeds)[0], lambda *s: defined(*s, top_k, indices)
        for transform in (func.jacrev, func.jacfwd, func.hessian):
            assert_close(*(transform(f, (0, 1))(x, temperature) for f in pair))
        x.requires_grad_()
        assert_close(*(torch.autograd.grad(f(x, temperature).sum(), x) for f in pair))

    def test_vmap_equals_a_loop(self):
        stacks = arguments(3, 4, device=self.device)
        for dims in [
            (0, 0, 0, 0),
            (0, None, None, None),
            (None, 0, None, None),
            (None,) * 3 + (0,),
        ]:
            given = [x[0] if dim is None else x for x, dim in zip(stacks, dims, strict=True)]
            last = [x[0 if dim is None else -1] for x, dim in zip(stacks, dims, strict=True)]
            assert_close([x[-1] for x in func.vmap(ours, dims)(*given)], list(ours(*last)))
        x, temperature = stacks[0][0], stacks[1][:, 0]
        batched = func.vmap(lambda t: aten_ops.filter_logits(x, temperature=t))(temperature)
        assert_close(batched, x / temperature[:, None, None])

    def test_vmap_follows_its_rule_for_randomness(self):
        x = self.random(1000)
        for draw in (aten_ops.sample, lambda _: aten_ops.sample(x)):
            self.assertRaisesRegex(RuntimeError, "randomness", func.vmap(draw), x.expand(9, -1))
            for randomness, is_same in [("same", True), ("different", False)]:
                indices = func.vmap(draw, randomness=randomness)(x.expand(9, -1))[0]
                self.assertEqual(len(indices.unique()) == 1, is_same)

    def test_compiles_for_all_sizes_with_gradients(self):
        compiled = torch.compile(ours, fullgraph=True, dynamic=True)
        for rows, stance in [(4, "default"), (7, "fail_on_recompile")]:
            given = arguments(rows, device=self.device)
            with torch.compiler.set_stance(stance):
                assert_close(with_gradients(compiled, *given), with_gradients(ours, *given))

    def test_compiled_and_exported_draws_are_fresh(self):
        class Twice(torch.nn.Module):
            def forward(self, x):
                return [aten_ops.sample(x, top_p=0.99) for _ in range(2)]

        x = self.random(8, 1000).requires_grad_()
        program = torch.export.export(Twice(), (x,))
        self.assertIn("aten_ops.sample", str(program.graph))
        for draw in (torch.compile(Twice(), fullgraph=True), program.module()):
            torch.manual_seed(1)
            draws = [tuple(each[0].tolist()) for each in (*draw(x), *draw(x))]
            self.assertEqual(len(set(draws)), 4)
            torch.manual_seed(1)
            self.assertEqual(tuple(draw(x)[0][0].tolist()), draws[0])

    def test_autocast_and_inference_mode_take_16_bit_logits(self):
        x, draw = self.random(3, 50, dtype=torch.bfloat16), partial(aten_ops.sample, **SETTINGS)
        with torch.autocast(self.device), torch.inference_mode():
            result = draw(x, seeds=[1, 2, 3])
        self.assertEqual(result.log_probs.dtype, torch.float32)
        assert_close(
            result.log_probs, filtered(x.float(), **SETTINGS).log_softmax(1)[range(3), result[0]]
        )

    @unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
    def test_filters_are_those_of_transformers(self):
        import transformers

        x = expected = self.random(20, 500) * 3
        for warper, value in zip(
            ["Temperature", "TopK", "TopP", "MinP"], [0.7, 90, 0.9, 0.01], strict=True
        ):
            expected = getattr(transformers, f"{warper}LogitsWarper")(value)(None, expected)
        settings = {"temperature": 0.7, "top_k": 90, "top_p": 0.9, "min_p": 0.01}
        assert_close(aten_ops.SamplingProcessor(**settings, draws=False)(None, x), expected)


class OnCuda(NeedsCuda, OnCpu):
    def test_each_replay_of_a_graph_draws_anew(self):
        x, top_p = self.random(8, 40000), self.tensor([0.9] * 8)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            indices = aten_ops.sample(x, top_k=900, top_p=top_p).indices
        draws = {tuple((graph.replay(), indices.tolist())[1]) for _ in range(5)}
        self.assertEqual(len(draws), 5)

    def test_a_draw_is_one_launch(self):
        x = self.random(8, 40000)
        with torch.profiler.profile(acc_events=True) as profile:
            aten_ops.sample(x, **SETTINGS).indices.sum()
            torch.cuda.synchronize()
        kernels = [e.name for e in profile.events() if e.device_type.name == "CUDA"]
        self.assertEqual([("sampling_kernel" in name) for name in kernels], [True, False])


def check_shards(mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor
    from torch.distributed.tensor.debug import CommDebugMode

    x, *rest = whole = arguments(5)
    for placement in (Shard(1), Replicate(), Shard(0)):
        shards = [distribute_tensor(x, mesh, [placement])]
        shards += [distribute_tensor(each, mesh, [Shard(0)]) for each in rest]
        results = [each.full_tensor() for each in with_gradients(ours, *shards)]
        assert_close(results, list(with_gradients(ours, *whole)))
    with CommDebugMode() as communication:
        indices = aten_ops.sample(shards[0], top_k=1).indices
    assert communication.get_total_counts() == 0
    assert_close(indices.full_tensor(), x.argmax(1))


@unittest.skipUnless(torch.distributed.is_available(), "this torch has no torch.distributed")
class Sharding(unittest.TestCase):
    def test_rows_are_split_and_tokens_gathered(self):
        in_processes(check_shards, 2)


@unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
class Generate(unittest.TestCase):
    def test_a_pretrained_model_writes_what_the_processor_draws(self):
        from transformers import AutoModelForCausalLM

        try:
            model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        except OSError:
            self.skipTest("distilgpt2 cannot be downloaded")

        def generate(*processors, **options):
            torch.manual_seed(0)
            prompt = torch.tensor([[464, 3139, 286]] * 4)
            options |= {"attention_mask": torch.ones_like(prompt), "max_new_tokens": 10}
            return model.generate(prompt, logits_processor=list(processors), **options)

        self.assertTrue(generate(aten_ops.SamplingProcessor(temperature=0)).equal(generate()))
        text = generate(aten_ops.SamplingProcessor(top_k=5))
        self.assertEqual(len(text.unique(dim=0)), 4)
        likeliest = model(text).logits[:, 2:-1].topk(5).indices
        self.assertTrue((likeliest == text[:, 3:, None]).any(2).all())
        self.assertEqual(snippets.defined("generate")(model, text).shape[0], 4)
        filtering = aten_ops.SamplingProcessor(top_p=0.8, draws=False)
        expected = generate(do_sample=True, top_k=0, top_p=0.8)
        self.assertTrue(generate(filtering, do_sample=True, top_k=0).equal(expected))
