"""The manual's recipe for word timestamps, with a pretrained model on synthesised speech."""

import importlib.util
import io
import shutil
import subprocess
import unittest
import wave

import torch
from torch.nn import functional

from toolchain import snippets

MODEL = "facebook/wav2vec2-base-960h"
TEXT = "the little yellow boat sailed across the river before the evening bells began"
RATE = 16000


def spoken(word):
    """Without the silence around it."""
    sound = subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", word])
    with wave.open(io.BytesIO(sound)) as file:
        samples = torch.frombuffer(bytearray(file.readframes(-1)), dtype=torch.int16) / 2**15
        scale = RATE / file.getframerate()
    samples = functional.interpolate(samples[None, None], scale_factor=scale, mode="linear")[0, 0]
    loud = samples.abs().gt(0.01).nonzero()
    return samples[loud[0] : loud[-1]]


@unittest.skipUnless(shutil.which("espeak-ng"), "espeak-ng is not installed")
@unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
class Speech(unittest.TestCase):
    def test_each_word_is_found_where_it_was_spoken(self):
        from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

        try:
            model, processor = (
                each.from_pretrained(MODEL) for each in (Wav2Vec2ForCTC, Wav2Vec2Processor)
            )
        except OSError:
            self.skipTest(f"{MODEL} cannot be downloaded")
        torch.manual_seed(0)
        audio, truth = torch.zeros(RATE // 2), []
        for word in map(spoken, TEXT.split()):
            truth.append([len(audio) / RATE, (len(audio) + len(word)) / RATE])
            audio = torch.cat([audio, word, torch.zeros(torch.randint(800, 8000, ()))])

        found = snippets.defined("word_times")(model, processor, audio.numpy(), TEXT)
        errors = (torch.tensor([each[1:3] for each in found]) - torch.tensor(truth)).abs()
        print(f"off by {errors.mean():.3f} s on average, and by {errors.max():.3f} s at most")
        self.assertLess(errors.mean(), 0.08)
        self.assertLess(errors.max(), 0.2)
