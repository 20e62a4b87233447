"""Every static check of the repository. Run it as ./dev lint [--fix]."""

import argparse
import subprocess
import sys
from pathlib import Path

import layers
import names
import tidy

HOST_SUFFIXES = {".h", ".hpp", ".c", ".cpp"}
KERNEL_SUFFIXES = {".cu", ".cuh", ".inc"}  # compiled at run time, so only formatted


def repository_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\0")
    return [Path(name) for name in listed if Path(name).is_file()]


def is_shell_script(path: Path) -> bool:
    return path.suffix == ".sh" or (not path.suffix and path.read_bytes().startswith(b"#!/usr/bin/env bash"))


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files first")
    files = repository_files()
    sources = [path for path in files if path.suffix in HOST_SUFFIXES | KERNEL_SUFFIXES]
    python = [path for path in files if path.suffix == ".py"]
    if parser.parse_args().fix:
        passes("clang-format", "-i", *sources)
        passes("ruff", "format", *python)

    verdicts = {
        "clang-format": passes("clang-format", "--dry-run", "--Werror", *sources),
        "includes": layers.check(sources),
        "names": names.check(sources),
        "ruff": passes("ruff", "check", "--quiet", *python) and passes("ruff", "format", "--quiet", "--check", *python),
        "mypy": passes("mypy", *(path for path in python if path.parts[0] != "tests")),
        "shellcheck": passes("shellcheck", "--external-sources", *filter(is_shell_script, files)),
        "clang-tidy": tidy.check([path for path in sources if path.suffix == ".cpp"], Path("build")),
    }
    for name, passed in verdicts.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
