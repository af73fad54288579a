import dataclasses
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import aten_ops
import torch
from tables import WORKLOADS

from benchmarks import chart, measure, report, results, workloads
from benchmarks.results import Result
from benchmarks.workloads import products, programs, shapes, softmax

measure.load_libraries(Path(aten_ops.__file__).parent / "lib" / "libaten_ops.so")


def result(case, ours, target=None, sweep=""):
    times = {"ours": ours, "copy": 100.0, "stock": 400.0}
    return Result(
        "softmax", case, "cpu", "A machine", "copy", times, [target] if target else [], sweep
    )


class Measuring(unittest.TestCase):
    def test_times_ours_the_limit_and_the_peer(self):
        measured = measure.measure(softmax.softmax(8, 8), [], "cpu", with_compiled=False)
        self.assertEqual(list(measured.microseconds), ["ours", "copy", "stock"])
        self.assertGreater(min(measured.microseconds.values()), 0)

    def test_references_are_timed_but_are_not_peers(self):
        measured = measure.measure(products.log_matmul(2, 3, 4, 5), [], "cpu", with_compiled=False)
        self.assertEqual(list(measured.peers), ["stock", "shifted"])
        self.assertRegex(report.tables([measured]), r"bmm [\d.]+, copy [\d.]+ +\| [\d.]+ +\| stock")

    def test_checks_pass_right_results_and_refuse_wrong_ones(self):
        for workload in (
            *WORKLOADS,
            programs.training_step(2, 4, vocabulary=50),
            programs.sampling(2, vocabulary=50),
            programs.pixel_cross_entropy(2, 3, 4),
        ):
            with self.subTest(workload.case):
                trial = workload.prepare("cpu")
                right = trial.ours(*trial.inputs)
                trial.check(right)
                for factor in (1.02, torch.nan):
                    self.assertRaises(ValueError, trial.check, right * factor)

    def test_only_ours_runs_under_the_overrides(self):
        workload = next(each for each in shapes.workloads_on("cpu") if each.sweep == "softmax")
        switches = []
        watching = dataclasses.replace(
            workload, clock=lambda _: switches.append(aten_ops.overrides_enabled()) or 1.0
        )
        measure.measure(watching, [], "cpu", with_compiled=False)
        self.assertEqual(switches[:2], [True, False])
        trial = workload.prepare("cpu")
        self.assertRaises(ValueError, trial.check, trial.ours(*trial.inputs) * 1.02)

    def test_unknown_operator_is_refused_before_the_library_loads(self):
        command = [sys.executable, "-m", "benchmarks.measure", "none.so", "none.json", "nothing"]
        errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        self.assertRegex(errors, "cases for nothing; there are some for .*cross_entropy")

    def test_wrong_result_is_not_timed(self):
        workload = softmax.softmax(4, 9)
        wrong = dataclasses.replace(workload.prepare("cpu"), ours=torch.ones_like)
        workload = dataclasses.replace(workload, prepare=lambda device: wrong)
        self.assertRaises(ValueError, measure.measure, workload, [], "cpu", False)


class Reporting(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.docs = Path(folder.name)
        self.page = self.docs / "performance.md"

    def test_table_tells_hits_from_misses(self):
        hit = report.tables([result("a", 104.0, workloads.within(1.05, "copy"))])
        self.assertRegex(hit, r"≤ 1.05× copy \| 1.040× +\|")
        miss = report.tables([result("a", 200.0, workloads.faster(3, "stock"))])
        self.assertIn("≥ 3× faster than stock | **2×, missed**", miss)
        self.assertRegex(
            report.tables([result("a", 5.5, workloads.microseconds(6.5))]), "≤ 6.5 µs.*5.50"
        )

    def test_losses_come_before_the_table(self):
        cases = [result("won", 390.0), result("lost", 600.0, workloads.within(2, "copy"))]
        losses = report.tables(cases).partition("|")[0]
        self.assertIn("lost: 6.000× against a target of ≤ 2× copy; 1.50× the time of stock", losses)
        self.assertNotIn("won", losses)

    def test_each_headline_is_a_case_and_is_drawn_against_the_best_peer(self):
        cases = {(each.operator, each.case) for each, *_ in measure.cases_on("cuda")}
        self.assertLessEqual(set(report.HEADLINES), cases)
        slow = result("a", 100.0)
        slow.microseconds["compiled"] = 250.0
        self.assertIn("2.5× compiled", chart.speedups({"A job": slow}))

    def test_publishing_keeps_the_prose_and_the_other_cases(self):
        self.page.write_text(f"Before\n{report.BEGIN}\nstale\n{report.END}\nAfter\n")
        report.publish([result("a", 111.0), result("b", 222.0)], self.docs)
        report.publish([result("a", 333.0)], self.docs)
        text = self.page.read_text()
        self.assertRegex(text, r"(?s)^Before\n.*333.*222.*\nAfter\n$")
        self.assertNotRegex(text, "stale|111")
        bars = ElementTree.parse(self.docs / "performance.svg").getroot()
        self.assertIn("3.33", [element.text for element in bars])

    def test_sweep_is_charted_and_judged_by_its_worst_point(self):
        self.page.write_text(f"{report.BEGIN}{report.END}")
        target = workloads.within(1.25, "copy")
        points = [result(n, t, target, sweep="f32") for n, t in (("2", 101.0), ("64", 130.0))]
        report.publish(points, self.docs)
        self.assertIn("**1.300×, missed** at 64", report.tables(points))
        self.assertIn("1.30 at 64", self.page.read_text())
        self.assertIn("softmax f32", (self.docs / "sweep.svg").read_text())

    def test_sweep_over_shapes_is_summed_up_and_not_charted(self):
        self.page.write_text(f"{report.BEGIN}{report.END}")
        times = {"2×3": 50.0, "4×5": 80.0, "6×7": 130.0}
        report.publish([result(n, t, sweep="forward") for n, t in times.items()], self.docs)
        self.assertRegex(self.page.read_text(), r"3 cases, whose median is 0.80.*1.30 at 6×7")
        self.assertFalse((self.docs / "sweep.svg").exists())

    def test_the_page_names_faster_peers_and_no_targets(self):
        self.page.write_text(f"{report.BEGIN}{report.END}")
        target = workloads.within(2, "copy")
        report.publish([result("won", 390.0, target), result("lost", 600.0, target)], self.docs)
        text = self.page.read_text()
        self.assertRegex(
            text, r"a peer is faster:\s+- `softmax`, lost: 1.50× the time of stock\s+\|"
        )
        self.assertNotRegex(text, "(?i)target|missed")

    def test_page_without_markers_is_left_alone(self):
        self.page.write_text("Prose\n")
        self.assertRaises(ValueError, report.publish, [result("a", 1.0)], self.docs)
        self.assertEqual(self.page.read_text(), "Prose\n")

    def test_foreign_file_is_refused(self):
        self.page.write_text('[{"time": 1}]')
        self.assertRaisesRegex(ValueError, "not a results file", results.load, self.page)
