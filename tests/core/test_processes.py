import subprocess
import sys

import pytest

#: Each child inherits standard output, which reaches end of file only when all of them have exited.
CHILD_SCRIPT = """
import sys, time
from proofloom.core.processes import exit_with_parent
exit_with_parent(int(sys.argv[1]))
print("started", flush=True)
time.sleep(300)
"""
PARENT_SCRIPT = """
import os, subprocess, sys, time
from proofloom.core.processes import start_process_group
process = {}
time.sleep(300)
"""


@pytest.mark.parametrize(
    "start_expression",
    [
        f"subprocess.Popen([sys.executable, '-c', {CHILD_SCRIPT!r}, str(os.getpid())])",
        "start_process_group(['sh', '-c', 'sleep 300 & echo started; wait'], '.')",
    ],
    ids=["exit_with_parent", "start_process_group"],
)
def test_descendants_exit_when_parent_is_killed(start_expression):
    command = [sys.executable, "-c", PARENT_SCRIPT.format(start_expression)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        first_line = parent.stdout.readline()
        parent.kill()
        assert (first_line, parent.communicate(timeout=60)[0]) == (b"started\n", b"")
