import os
import subprocess
import sys

import pytest

from benchmarks import measure
from benchmarks.records import BenchmarkError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_memory_includes_grandchildren():
    holder = "data = b'x' * 60_000_000; print(flush=True); input()"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {holder!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent], **pipes) as process:
        process.stdout.readline()
        tree = measure.process_tree(process.pid)
        sizes = [measure.proportional_kilobytes(pid) for pid in tree]
        process.communicate(b"\n")
    assert os.getpid() not in tree
    assert sizes[0] < 50_000 < sum(sizes)


def test_a_command_that_fails_is_not_timed(tmp_path):
    with pytest.raises(BenchmarkError, match="exit 1: no such rule"):
        measure.measure([sys.executable, "-c", "exit('no such rule')"], tmp_path, repeats=1)
