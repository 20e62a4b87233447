"""Runs clang-tidy on each file whose exact input has not passed before, in this checkout or another."""

import hashlib
import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path.cwd()
VERDICTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "qtune-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@cache
def toolchain_flags(compiler: str) -> list[str]:
    """Clang must see the headers that the build's GCC finds by itself."""
    prefix = Path(compiler).parents[1]
    return [
        f"--gcc-toolchain={prefix}",
        f"--target={output_of(compiler, '-dumpmachine').strip()}",
        f"--sysroot={output_of(compiler, '-print-sysroot').strip()}",
        f"-isystem{prefix}/include",
    ]


def tidy_command(compiler: str, build: Path) -> list[str]:
    return ["clang-tidy", "--quiet", "-p", str(build), *(f"--extra-arg={flag}" for flag in toolchain_flags(compiler))]


def precompile_for_clang(header: Path, arguments: list[str]) -> None:
    """`arguments` are the build's for that header. Clang cannot read GCC's result, and looks for a .pch beside it."""
    flags = [*toolchain_flags(arguments[0]), *arguments[1 : arguments.index("-include")], "-fpch-instantiate-templates"]
    output_of("clang", "--no-default-config", "-w", *flags, str(header), "-o", f"{header}.pch")


@cache
def digest_of(path: Path) -> str:
    """Less the checkout's own path, which conda writes into some headers."""
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def fingerprint(source: Path, arguments: list[str], tidy: list[str]) -> str:
    """Covers the tool, its settings, the flags, and every file that the source includes."""
    rule = output_of(*arguments[: arguments.index("-o")], "-M", str(source))
    included = [Path(name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    settings = [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]
    version = output_of("clang-tidy", "--version").split("Host CPU")[0]
    parts = [version, *tidy, *arguments, *map(digest_of, included + settings)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(sources: list[Path], build: Path) -> bool:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}
    VERDICTS.mkdir(parents=True, exist_ok=True)
    for source, arguments in commands.items():
        if source.name == "cmake_pch.hxx.cxx":
            precompile_for_clang(source.with_suffix(""), arguments)

    def passes(source: Path) -> bool:
        arguments = commands.get(ROOT / source)
        if arguments is None:
            print(f"{source}: not linted, since this configuration does not build it")
            return True
        tidy = tidy_command(arguments[0], build)
        verdict = VERDICTS / fingerprint(source, arguments, tidy)
        if verdict.exists():
            return True
        done = subprocess.run([*tidy, source], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
            return False
        verdict.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(passes, sources))  # a list, so that one failure does not hide the next
    return all(verdicts)
