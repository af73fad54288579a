"""The layout of a release. tools/wheels itself installs and runs each wheel that it builds."""

import subprocess
import sys
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path

from release import index
from release.wheel import Pair


class Release(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def wheel(self, version):
        path = self.folder / f"aten_ops-{version}-py3-none-any.whl"
        info = f"aten_ops-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: aten_ops\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0")
            for name in ("__init__.py", "include/aten_ops/aten_ops.h", "lib/libaten_ops.so"):
                wheel.writestr(f"aten_ops/{name}", "")
        return path

    def test_a_pair_names_both(self):
        self.assertEqual(str(Pair("2.11.0", "13.0")), "torch2.11.cu130")
        self.assertEqual(str(Pair("2.10.1", None)), "torch2.10.cpu")

    def test_pip_finds_each_version_of_an_index(self):
        wheels = [self.wheel(f"{version}+torch2.11.cpu") for version in ("0.3.0", "0.2.0")]
        for wheel in wheels:
            index.add(wheel, self.folder / "index")
        pip = [sys.executable, "-m", "pip", "--isolated", "download", f"-d{self.folder}/got"]
        pip.append(f"--index-url={(self.folder / 'index').as_uri()}")
        for wanted, wheel in zip(("aten_ops", "aten_ops==0.2.0"), wheels, strict=True):
            subprocess.run([*pip, wanted], check=True, capture_output=True)
            self.assertEqual((self.folder / "got" / wheel.name).read_bytes(), wheel.read_bytes())

    def test_the_archive_is_a_prefix_without_python(self):
        with tarfile.open(index.pack_library(self.wheel("0.2.0+x"), self.folder)) as archive:
            files = {member.name for member in archive if member.isfile()}
        names = ("LICENSE", "include/aten_ops/aten_ops.h", "lib/libaten_ops.so")
        self.assertEqual(files, {f"libaten_ops-0.2.0+x-linux-x86_64/{name}" for name in names})
