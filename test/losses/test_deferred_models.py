"""defer_logits on Hugging Face models, which know nothing of it."""

import copy
import importlib.util
import tempfile
import unittest

import aten_ops
import torch
from support import Case, NeedsCuda, in_processes
from torch.testing import assert_close

HAS_PEERS = all(map(importlib.util.find_spec, ["transformers", "accelerate", "peft"]))
if HAS_PEERS:
    import peft
    import transformers

VOCABULARY = 300
DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
FAMILIES = {
    "LlamaForCausalLM": DECODER,
    "Qwen2ForCausalLM": DECODER | {"tie_word_embeddings": True},
    "Qwen3ForCausalLM": DECODER,
    "Gemma2ForCausalLM": DECODER | {"final_logit_softcapping": 0.5},
    "Gemma3ForCausalLM": DECODER,
    "CohereForCausalLM": DECODER,
    "GraniteForCausalLM": DECODER | {"logits_scaling": 0.25},
    "GPT2LMHeadModel": {"n_embd": 32, "n_layer": 1, "n_head": 2},
    "T5ForConditionalGeneration": {
        "d_model": 32,
        "d_ff": 48,
        "num_layers": 1,
        "decoder_start_token_id": 0,
    },
    "BertForMaskedLM": DECODER,
    "BartForConditionalGeneration": {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1},
}


def small_model(name="Qwen2ForCausalLM", device="cpu"):
    kind = getattr(transformers, name)
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return kind(kind.config_class(**tokens, **FAMILIES[name])).to(device).eval()


def batch(device="cpu", rows=3):
    ids = torch.randint(3, VOCABULARY, (rows, 9), device=device)
    return {"input_ids": ids, "labels": ids.masked_fill(ids % 4 == 0, -100)}


def loss_and_gradients(model, inputs):
    model.zero_grad()
    loss = model(**inputs).loss
    loss.backward()
    return loss.detach(), [x.grad for x in model.parameters() if x.grad is not None]


@unittest.skipUnless(HAS_PEERS, "needs transformers, accelerate and peft")
class OnCpu(Case):
    def compare(self, model, run=loss_and_gradients, **tolerances):
        inputs = batch(self.device)
        expected = run(model, inputs)
        with aten_ops.defer_logits(model.get_output_embeddings()) as handle:
            assert_close(run(model, inputs), expected, **tolerances)
        return handle.fused, dict(handle.forced_by)

    def test_each_family_is_fused(self):
        for name in FAMILIES:
            with self.subTest(name):
                model = small_model(name, self.device)
                if "Bart" in name:
                    model.final_logits_bias.normal_()
                self.assertEqual(self.compare(model, rtol=1e-4, atol=1e-5), (1, {}))

    def test_checkpointing_under_autocast(self):
        def run(model, inputs):
            with torch.autocast(self.device, torch.bfloat16):
                return loss_and_gradients(model, inputs)

        model = small_model(device=self.device).train()
        model.gradient_checkpointing_enable()
        self.assertEqual(self.compare(model, run, rtol=0.02, atol=0.005), (1, {}))

    def test_generate(self):
        def run(model, inputs):
            return model.generate(inputs["input_ids"], max_new_tokens=4, do_sample=False)

        self.assertEqual(self.compare(small_model(device=self.device), run), (0, {}))

    def test_compile(self):
        def run(model, inputs):
            return loss_and_gradients(torch.compile(model, backend="aot_eager"), inputs)

        self.assertEqual(self.compare(small_model(device=self.device), run), (0, {}))

    def test_lora(self):
        for targets, outcome in (["q_proj"], (1, {})), (["q_proj", "lm_head"], (0, {"add": 1})):
            config = peft.LoraConfig(target_modules=targets, init_lora_weights=False)
            model = peft.get_peft_model(small_model("LlamaForCausalLM", self.device), config)
            self.assertEqual(self.compare(model), outcome)

    def test_a_saved_model_needs_no_aten_ops(self):
        model = small_model(device=self.device)
        aten_ops.defer_logits(model.lm_head)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            loaded = type(model).from_pretrained(folder).to(self.device)
        assert_close(loaded.state_dict(), model.state_dict())

    def test_trainer_with_bf16_and_accumulation(self):
        model, data = small_model(), batch(rows=12)
        samples = [{name: x[i] for name, x in data.items()} for i in range(12)]

        def train(model):
            with tempfile.TemporaryDirectory() as folder:
                arguments = transformers.TrainingArguments(
                    folder,
                    per_device_train_batch_size=2,
                    gradient_accumulation_steps=2,
                    max_steps=3,
                    bf16=True,
                    use_cpu=self.device == "cpu",
                    save_strategy="no",
                    disable_tqdm=True,
                )
                return (
                    transformers.Trainer(model, arguments, train_dataset=samples)
                    .train()
                    .training_loss
                )

        expected = train(copy.deepcopy(model))
        handle = aten_ops.defer_logits(model.lm_head)
        self.assertAlmostEqual(train(model), expected, delta=2e-3)
        self.assertEqual((handle.fused, handle.computed), (6, 0))


class OnCuda(NeedsCuda, OnCpu):
    pass


def check_parallel(mesh):
    from torch.distributed.fsdp import fully_shard
    from torch.nn.parallel import DistributedDataParallel

    def sharded(model, has_own_head=False, **options):
        for part in (*model.model.layers, *[model.lm_head] * has_own_head):
            fully_shard(part, mesh=mesh)
        return fully_shard(model, mesh=mesh, **options)

    def searching(model):
        return DistributedDataParallel(model, find_unused_parameters=True)

    def with_own_loss(model, inputs):
        logits = model(inputs["input_ids"]).logits
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), inputs["labels"]).backward()

    original = small_model("LlamaForCausalLM")
    torch.manual_seed(torch.distributed.get_rank())
    inputs = batch()
    for wrap in (
        DistributedDataParallel,
        searching,
        sharded,
        lambda model: sharded(model, reshard_after_forward=True),
        lambda model: sharded(model, has_own_head=True),
    ):
        for step in (loss_and_gradients, with_own_loss):
            gradients = []
            for is_deferred in (False, True):
                model = copy.deepcopy(original)
                handle = aten_ops.defer_logits(model.lm_head) if is_deferred else None
                wrapped = wrap(model)
                for _ in range(2):
                    step(wrapped, inputs)
                gradients.append(
                    [getattr(x.grad, "full_tensor", x.grad.clone)() for x in model.parameters()]
                )
            assert_close(*gradients)
            is_lost = wrap is searching and step is with_own_loss
            assert (handle.fused, handle.computed) == ((0, 2) if is_lost else (2, 0)), handle


@unittest.skipUnless(HAS_PEERS, "needs transformers, accelerate and peft")
class Elsewhere(unittest.TestCase):
    @unittest.skipUnless(torch.distributed.is_available(), "this torch has no torch.distributed")
    def test_ddp_and_fsdp2(self):
        in_processes(check_parallel, 2)

    def test_fine_tuning_a_pretrained_model_takes_the_same_path(self):
        name = "distilbert/distilgpt2"
        try:
            original = transformers.AutoModelForCausalLM.from_pretrained(name)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        except OSError:
            self.skipTest(f"cannot download {name}")
        ids = (
            tokenizer(aten_ops.defer_logits.__doc__, return_tensors="pt")
            .input_ids[:, :96]
            .view(2, 48)
        )

        def losses(model):
            optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
            for _ in range(5):
                yield loss_and_gradients(model, {"input_ids": ids, "labels": ids})[0]
                optimizer.step()

        expected = list(losses(copy.deepcopy(original)))
        handle = aten_ops.defer_logits(original.lm_head)
        assert_close(list(losses(original)), expected, rtol=1e-3, atol=0)
        self.assertLess(expected[-1], 0.6 * expected[0])
        self.assertEqual((handle.fused, handle.computed), (5, 0))
