"""What users stored with each release opens whole, and gives what it gave then."""

import io
import unittest
from pathlib import Path

import aten_ops
import torch
from torch.testing import assert_close

FOLDER = Path(__file__).parent / "0.1.0"
EXPECTED = torch.load(FOLDER / "expected.pt")
INPUTS = EXPECTED["inputs"]
CLASSES = [each for name in aten_ops.__all__ if isinstance(each := getattr(aten_ops, name), type)]


def unpickled(name, folder=FOLDER):
    """By both of torch.load's routes. The safe one matches a class by the name in the file."""
    with torch.serialization.safe_globals(CLASSES):
        return [torch.load(folder / name, weights_only=safe) for safe in (False, True)]


class StoredWithTheFirstRelease(unittest.TestCase):
    def check_crf(self, crf):
        assert_close(crf(*INPUTS), EXPECTED["crf"])
        assert_close(crf.decode(INPUTS[0]), EXPECTED["decoded"])

    def test_pickled_crf_keeps_its_scores_and_constraints(self):
        for crf in unpickled("crf.pt"):
            self.assertIs(type(crf), aten_ops.CRF)
            self.check_crf(crf)

    def test_pickled_crf_can_be_stored_again(self):
        file = io.BytesIO()
        torch.save(unpickled("crf.pt")[0], file)
        self.check_crf(torch.load(io.BytesIO(file.getvalue()), weights_only=False))

    def test_state_of_a_crf_loads_strictly(self):
        crf = aten_ops.CRF(
            4,
            allowed_transitions=~torch.eye(4, dtype=torch.bool),
            allowed_start=torch.tensor([False, True, True, True]),
            allowed_end=torch.tensor([True, True, False, False]),
        )
        crf.load_state_dict(torch.load(FOLDER / "crf_state.pt"))
        self.check_crf(crf)

    def test_pickled_margin_loss_keeps_its_settings(self):
        for criterion in unpickled("margin.pt"):
            self.assertIs(type(criterion), aten_ops.MultiMarginLoss)
            assert_close(criterion(*INPUTS), EXPECTED["margin"])

    def test_state_of_a_margin_loss_loads_strictly(self):
        criterion = aten_ops.MultiMarginLoss(2, 0.5, torch.ones(4), "sum")
        criterion.load_state_dict(torch.load(FOLDER / "margin_state.pt"))
        assert_close(criterion(*INPUTS), EXPECTED["margin"])

    def test_pickled_results_keep_their_fields(self):
        x = INPUTS[0]
        for best, path in unpickled("tuples.pt"):
            assert_close(best._asdict(), aten_ops.max_matmul(x, x.T)._asdict())
            assert_close(path._asdict(), aten_ops.chain_viterbi(x, x.T @ x)._asdict())

    def test_exported_program_runs(self):
        program = torch.export.load(FOLDER / "exported.pt2")
        assert_close(program.module()(*INPUTS), EXPECTED["exported"], rtol=1e-5, atol=1e-5)


class StoredWithTheSecondRelease(unittest.TestCase):
    folder = FOLDER.with_name("0.2.0")

    def test_pickled_modules_keep_their_settings(self):
        for calls in unpickled("modules.pt", self.folder):
            for module, inputs, result in calls:
                assert_close(module(*inputs), result)

    def test_states_load_strictly(self):
        modules = [
            aten_ops.CRF(4),
            aten_ops.CrossEntropyLoss(torch.ones(4), ignore_index=3, z_loss=0.1, softcap=5.0),
        ]
        states = torch.load(self.folder / "states.pt")
        calls = unpickled("modules.pt", self.folder)[0][:2]
        for module, state, (_, inputs, result) in zip(modules, states, calls, strict=True):
            module.load_state_dict(state)
            assert_close(module(*inputs), result)

    def test_pickled_results_keep_their_fields(self):
        for results in unpickled("tuples.pt", self.folder):
            for result, fields in results:
                assert_close(result._asdict(), fields)

    def test_exported_program_runs(self):
        inputs, results = torch.load(self.folder / "exported_call.pt")
        program = torch.export.load(self.folder / "exported.pt2")
        assert_close(program.module()(*inputs), results, rtol=1e-5, atol=1e-5)
