"""The manual's recipes: a pretrained tagger with a CRF, and an HMM beside hmmlearn's."""

import itertools
import tempfile
import unittest
from importlib.util import find_spec

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from toolchain import snippets

MODEL = "dslim/bert-base-NER"
SENTENCES = [
    "Wolfgang/B-PER Amadeus/I-PER Mozart/I-PER left Salzburg/B-LOC for Vienna/B-LOC .",
    "The Eiffel/B-LOC Tower/I-LOC is in Paris/B-LOC .",
    "Apples/B-MISC fall .",  # which the model has yet to learn
]


@unittest.skipUnless(find_spec("transformers"), "transformers is not installed")
class Tagger(unittest.TestCase):
    def test_it_learns_and_keeps_its_constraints_when_it_is_loaded_again(self):
        from transformers import AutoTokenizer

        tagger = snippets.defined("Tagger")
        try:
            model, tokenizer = (each.from_pretrained(MODEL) for each in (tagger, AutoTokenizer))
        except OSError:
            self.skipTest(f"{MODEL} cannot be downloaded")
        self.assertEqual(model.crf.transitions.count_nonzero(), 0)
        pairs = [[word.partition("/")[::2] for word in each.split()] for each in SENTENCES]
        words = [[word for word, _ in each] for each in pairs]
        inputs = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        labels = torch.full_like(inputs.input_ids, -100)
        for b, sentence in enumerate(pairs):
            for w, (_, name) in enumerate(sentence):
                labels[b, inputs.word_to_tokens(b, w).start] = model.config.label2id[name or "O"]

        def tags_of(each):
            return each(word_starts=labels >= 0, **inputs)["tags"]

        self.assertFalse(tags_of(model).equal(labels.clamp(min=-1)))
        model.bert.requires_grad_(False)
        optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
        for _ in range(12):
            optimizer.zero_grad()
            model(labels=labels, **inputs)["loss"].backward()
            optimizer.step()
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            loaded = tagger.from_pretrained(folder)
        assert_close(tags_of(loaded), labels.clamp(min=-1))
        self.assertGreater(loaded.crf.transitions.count_nonzero(), 0)
        assert_close(loaded.crf.state_dict(), model.crf.state_dict(), rtol=0, atol=0)

        names = ["O"] + [
            model.config.id2label[tag] for tag in loaded.crf.decode(torch.randn(500, 9)).tolist()
        ]
        for before, name in itertools.pairwise(names):
            self.assertTrue(name[0] != "I" or before[1:] == name[1:], (before, name))


@unittest.skipUnless(find_spec("hmmlearn"), "hmmlearn is not installed")
class Hmm(unittest.TestCase):
    def test_baum_welch_agrees_with_hmmlearn(self):
        from hmmlearn.hmm import GaussianHMM

        torch.manual_seed(0)
        lengths, states = [300, 41, 1, 170], 3
        sticky = (torch.rand(sum(lengths)) < 0.1).cumsum(0) % states
        data = torch.randn(states, 2).mul(2)[sticky].add(torch.randn(len(sticky), 2)).double()
        start, transitions = (
            torch.randn(shape).double().softmax(-1) for shape in [states, (states, states)]
        )
        first = start, transitions, data[[0, 100, 200]], torch.ones(states, 2).double()

        peer = GaussianHMM(states, n_iter=20, tol=-torch.inf, init_params="", covars_prior=0)
        peer.startprob_, peer.transmat_, peer.means_, peer.covars_ = (x.numpy() for x in first)
        peer.fit(data.numpy(), lengths)
        x = pad_sequence(data.split(lengths), batch_first=True)
        fitted = snippets.defined("fit_hmm")(x, lengths, *first, iterations=20)
        expected = peer.startprob_, peer.transmat_, peer.means_, peer.covars_.diagonal(0, 1, 2)
        assert_close(fitted, tuple(map(torch.tensor, expected)), rtol=0, atol=1e-9)
