"""The docs' shell, CMake and C++ snippets, as they stand. `tools/test entry` runs the README's."""

import os
import re
import shlex

from sandbox import Sandbox

from toolchain import snippets

PROGRAM = """
#include <ATen/ops/softmax.h>
#include <ATen/ops/zeros.h>
{includes}

int main() {{
  const at::Tensor logits = at::zeros({{2, 4}}), state = logits, transitions = at::zeros({{4, 4}});
  {statements}
  at::softmax(logits, 1);
  return probabilities[0][0].item<float>() == 0.25F && next.size(1) == 4 &&
         aten_ops::override_counts().at("_softmax") == 1 ? 0 : 1;
}}
"""


class Snippets(Sandbox):
    def write_my_project(self):
        project = self.source / "my_project"
        project.mkdir()
        code = "".join(snippet.code for snippet in snippets.written_in("cpp"))
        include = re.compile(r"^#include.*", re.MULTILINE)
        parts = {"includes": "\n".join(include.findall(code)), "statements": include.sub("", code)}
        (project / "main.cpp").write_text(PROGRAM.format(**parts))
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(my_project CXX)"]
        lines += ["add_executable(my_program main.cpp)"]
        lines += [snippet.code for snippet in snippets.written_in("cmake")]
        (project / "CMakeLists.txt").write_text("\n".join(lines))

    def shell(self, code):
        return self.output_of("bash", "-e", "-c", f"cd {shlex.quote(str(self.source))}\n{code}")

    def test_they_run_in_the_order_of_the_pages(self):
        self.share_torch()
        self.write_my_project()
        (self.source / "program").symlink_to(os.environ["UNLINKED_PROGRAM"])
        path = [self.python.parent, os.environ["CMAKE_EXECUTABLE"].removesuffix("cmake")]
        self.env["PATH"] = os.pathsep.join([*map(str, path), self.env["PATH"]])
        self.env["PREFIX"] = str(self.folder / "prefix")
        # The folder remembers the main build's settings, so that ccache can serve it.
        self.shell("cmake --preset release $CMAKE_ARGS -DCMAKE_INSTALL_LIBDIR=lib")

        output = "".join(
            self.shell(snippet.code)
            for snippet in snippets.written_in("sh")
            if snippet.page != "README.md"
        )
        for fact in ("0.25 from aten_ops", "| `logsumexp`", "max_matmul"):
            self.assertIn(fact, output)
        self.shell("cmake --build my_project/build && my_project/build/my_program")
