"""tutorial_test.py PAGE FOLDER...: runs the tutorial's commands in an empty directory, with the FOLDERs first on PATH.

A command is a line that begins with "$ " in a console block, and the lines below it are its output. Each command must
succeed, and must print every task key that the page shows for it. Times and configs vary, so they are not compared.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CONSOLE_BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^\$ ", re.MULTILINE)
TASK_KEY = re.compile(r"\b\w+:\w+=[\w=,+]+")


def steps_of(page):
    """Yields each command with the output that the page shows."""
    for block in CONSOLE_BLOCK.findall(page.read_text(encoding="utf-8")):
        for step in PROMPT.split(block)[1:]:
            command, _, shown = step.partition("\n")
            yield command, shown


def run(command, folder):
    # With a lock folder of its own, `tune run --time` cannot run out of time while it waits for another test's tuner.
    environment = {**os.environ, "PATH": os.pathsep.join([*sys.argv[2:], os.environ["PATH"]]), "QTUNE_LOCK_DIR": folder}
    finished = subprocess.run(
        command, shell=True, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(f"$ {command}\n{finished.stdout}", end="", flush=True)
    if finished.returncode != 0:
        sys.exit(f"that command exited with {finished.returncode}")
    return finished.stdout


def main():
    steps = list(steps_of(Path(sys.argv[1])))
    if not any(command.startswith("tune run") for command, _ in steps):
        sys.exit("no console block of the page has a `tune run`")
    with tempfile.TemporaryDirectory() as folder:
        for command, shown in steps:
            printed = run(command, folder)
            missing = [key for key in TASK_KEY.findall(shown) if key not in printed]
            if missing:
                sys.exit(f"the page shows tasks which that command did not print: {missing}")


if __name__ == "__main__":
    main()
