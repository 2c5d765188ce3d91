"""Runs the `proofloom` command in a subprocess."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "proofloom"]


def run_cli(*arguments, expected_exit_code=0):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == expected_exit_code, result.stderr
    return result


def run_cli_json(*arguments, expected_exit_code=0):
    lines = run_cli(*arguments, "--json", expected_exit_code=expected_exit_code).stdout.splitlines()
    return [json.loads(line) for line in lines]
