"""Installs and runs the packages in the given folder. test.sh builds them and starts this."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from fixtures import Command, Machine, Terminal, elf, mach_o, npm_manifest, npm_registry, pe, slow_server
from pack import CRATE, HERE, ROOT
from platforms import Platform, identify

SIZE_LIMIT = 15_000_000
INTERRUPTIONS = ["Ctrl-C", "SIGINT to the pid", "SIGTERM to the pid"]
# Each released target: a header, and the archive, npm package and wheel tag that it must yield.
SAMPLES = {
    "x86_64-unknown-linux-musl": (elf(62), "Linux-X64", "linux-x64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "aarch64-unknown-linux-musl": (
        elf(183), "Linux-ARM64", "linux-arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"
    ),
    "x86_64-apple-darwin": (
        mach_o(0x1000007, [0x24, 16, 0xA0C00, 0]), "macOS-X64", "darwin-x64", "macosx_10_12_x86_64"
    ),
    "aarch64-apple-darwin": (
        mach_o(0x100000C, [0x32, 24, 1, 0xB0000, 0, 0]), "macOS-ARM64", "darwin-arm64", "macosx_11_0_arm64"
    ),
    "x86_64-pc-windows-msvc": (pe(0x8664), "Windows-X64", "win32-x64", "win_amd64"),
}
scores: Counter[str] = Counter()


def score(title: str, wanted: object, got: object, output: str = "") -> None:
    scores["passed" if wanted == got else "failed"] += 1
    print(f"ok: {title}" if wanted == got else f"FAILED: {title}: expected {wanted!r}, got {got!r}\n{output}".strip())


def expect(title: str, ran: subprocess.CompletedProcess[str], code: int, text: str) -> None:
    output = ran.stdout + ran.stderr
    score(title, (code, text), (ran.returncode, text if text in output else None), output)


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def try_demo(title: str, machine: Machine, command: Command) -> None:
    expect(f"{title}: demo", machine.run(*command, "demo"), 0, "4 of 4 clients work")


def try_interrupted(title: str, machine: Machine, command: Command, url: str, how: str) -> None:
    results = machine.home / "interrupted.jsonl"
    results.unlink(missing_ok=True)
    terminal = Terminal(machine, [*command, "run", url, "--result-file", results])
    terminal.read(until=f"testing {url}")
    time.sleep(0.1)  # Into the first request.
    terminal.interrupt(how)
    exited = terminal.finish()
    last = json.loads(results.read_text().splitlines()[-1]) if results.exists() else {}
    got = (exited, last.get("kind"), last.get("outcome"))
    score(f"{title}: {how} ends a run with its summary", (3, "summary", "incomplete"), got, terminal.screen)


def try_command(title: str, machine: Machine, command: Command, url: str) -> None:
    expect(f"{title}: version", machine.run(*command, "--version"), 0, f"mcp-smoke {CRATE['version']}\n")
    try_demo(title, machine, command)
    expect(f"{title}: a fault", machine.run(*command, "demo", "--fault", "waf-blocks-claude"), 1, "3 of 4 clients work")
    for how in INTERRUPTIONS:
        try_interrupted(title, machine, command, url, how)


def test_packing(scratch: Path) -> list[Path]:
    """Packs a sample for each released target. Returns their npm packages."""

    def package(*arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        command: Command = [ROOT / "scripts/package.sh", *arguments]
        env = os.environ | {"MCP_SMOKE_BIN": ""} | variables
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    binstall = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["metadata"]["binstall"]["overrides"]
    sample, tarballs = scratch / "sample", []
    for target, (header, runner, npm_platform, tag) in SAMPLES.items():
        sample.write_bytes(header)
        out = scratch / target
        ran = package("--binary", sample, "--target", target, "--out", out, "--repository", "https://example.com/a/b")
        expect(f"{target}: the wheel's tag", ran, 0, f"-py3-none-{tag}.whl\n")
        tarballs.append(out / f"mcp-smoke-{npm_platform}-{CRATE['version']}.tgz")
        manifest = npm_manifest(tarballs[-1])
        system, cpu = npm_platform.split("-")
        wanted = [[system], [cpu], None, {"type": "git", "url": "git+https://example.com/a/b.git"}]
        score(f"{target}: npm's fields", wanted, [manifest.get(key) for key in ["os", "cpu", "libc", "repository"]])
        archives = [only(out, "*.tar.gz").name, binstall[target]["pkg-url"].split("/")[-1]]
        score(f"{target}: the archive's name, and binstall's", [f"mcp-smoke-{runner}.tar.gz"] * 2, archives)

    out = scratch / "x86_64-unknown-linux-gnu"
    sample.write_bytes(elf(62, loader=b"/lib64/ld-linux-x86-64.so.2"))
    for target, reason in [("x86_64-unknown-linux-musl", "must be static"), ("aarch64-apple-darwin", "is for Linux")]:
        ran = package("--binary", sample, "--target", target, "--out", out)
        expect(f"a glibc build is not {target}", ran, 2, reason)
    expect("a text is no binary", package("--binary", ROOT / "README.md", "--out", out), 2, "not an executable")
    expect("a missing binary", package("--binary", scratch / "absent", "--out", out), 2, "No such file")

    builder = Machine(scratch / "builder")
    message = json.dumps({"target": {"name": "mcp-smoke"}, "executable": str(sample)})
    builder.add_script("cargo", f"echo \"cargo $*\" >&2; echo '{message}'")
    ran = package("--out", out, PATH=f"{builder.bin}:{os.environ['PATH']}")
    expect("without a binary, cargo builds one", ran, 0, "cargo build --release --locked")
    expect("a glibc build is not manylinux", ran, 0, "-py3-none-linux_x86_64.whl\n")
    score("a glibc build says so to npm", ["glibc"], npm_manifest(only(out, "*-linux-x64-*.tgz")).get("libc"))
    return tarballs


def test_action(scratch: Path, packages: Path, platform: Platform) -> None:
    sums = (packages / "SHA256SUMS").read_text()
    archive = (packages / platform.archive).read_bytes()
    good = {platform.archive: archive, "SHA256SUMS": sums.encode()}
    # What the release holds; then the exit code, what is said, and what is installed.
    cases = {
        "a good release": (good, 0, "", ["mcp-smoke"]),
        "a changed archive": (good | {platform.archive: archive + b"\0"}, 1, "but SHA256SUMS says", []),
        "an unlisted archive": (good | {"SHA256SUMS": b""}, 1, "does not list it", []),
        "no checksums": ({platform.archive: archive}, 1, "could not be downloaded", []),
        "no release": ({}, 0, "", ["mcp-smoke-from-source"]),
    }
    for title, (assets, code, text, installed) in cases.items():
        machine = Machine(scratch / title, RUNNER_OS=platform.system, RUNNER_ARCH=platform.npm_cpu.upper())
        for name, content in assets.items():
            (machine.home / name).write_bytes(content)
        # gh release download TAG --repo REPOSITORY --pattern NAME --dir FOLDER
        machine.add_script("gh", 'cp "$HOME/$7" "$9"')
        machine.add_script("cargo", ': >"$RUNNER_TEMP/mcp-smoke/bin/mcp-smoke-from-source"')
        machine.env |= {"RUNNER_TEMP": str(machine.home), "GITHUB_PATH": "path", "GITHUB_ACTION_PATH": str(ROOT)}
        ran = machine.run("bash", ROOT / "scripts/action/install.sh", RELEASE_TAG="v1", RELEASE_REPOSITORY="a/b")
        expect(f"action: {title}", ran, code, text)
        found = [path.name for path in machine.home.glob("mcp-smoke/bin/mcp-smoke*")]
        score(f"action: {title} installs {installed}", installed, found)
        if found == ["mcp-smoke"]:
            try_demo("action", machine, [Path((machine.home / "path").read_text().strip(), "mcp-smoke")])


def test_wheel(scratch: Path, packages: Path, url: str) -> Path:
    """Returns the installed binary."""
    machine = Machine(scratch / "wheel")
    venv = machine.home / "venv"
    machine.prepare(sys.executable, "-m", "venv", "--without-pip", venv)
    pip: Command = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "--disable-pip-version-check"]
    machine.prepare(*pip, "install", "--no-index", only(packages, "*.whl"))
    machine.env["PATH"] += f":{venv / 'bin'}"
    try_command("wheel", machine, ["mcp-smoke"], url)
    return venv / "bin/mcp-smoke"


def node_machines(scratch: Path, registry: str) -> dict[str, Machine]:
    """A machine for each version of Node.js on PATH."""

    def add(title: str, node: Path, **variables: str) -> None:
        settings = {f"npm_config_{name}": "false" for name in ["audit", "fund", "update_notifier", "progress"]}
        machine = Machine(scratch / title, npm_config_registry=registry, **settings, **variables)
        (machine.bin / "node").symlink_to(node)
        for name in ["npm", "npx"]:
            (machine.bin / name).symlink_to(shutil.which(name, path=node.parent) or shutil.which(name) or name)
        machines[title] = machine

    machines: dict[str, Machine] = {}
    all_have_execve = True
    for folder in os.get_exec_path():
        if found := shutil.which("node", path=folder):
            facts = "JSON.stringify([process.version, process.execPath, 'execve' in process])"
            version, node, has_execve = json.loads(subprocess.check_output([found, "-p", facts]))
            all_have_execve &= has_execve
            if f"Node {version}" not in machines:
                add(f"Node {version}", Path(node))
    if all_have_execve:
        # The launcher's other way must be tried too.
        (scratch / "old-node.js").write_text("delete process.execve;")
        add(f"Node {version} without execve", Path(node), NODE_OPTIONS=f"--require {scratch / 'old-node.js'}")
    return machines


def test_npm(title: str, machine: Machine, packages: Path, platform: Platform, url: str) -> None:
    # Not below the home folder, where Node would find the other install's packages too.
    prefix = machine.home.with_name(f"{title}, global")
    machine.prepare("npm", "install", "--offline", "--global", "--prefix", prefix, *packages.glob("*.tgz"))
    command = prefix / "bin/mcp-smoke"
    try_command(title, machine, [command], url)

    (machine.home / "package.json").write_text("{}")
    machine.prepare("npm", "install", "mcp-smoke")
    installed = sorted(path.name for path in machine.home.glob("node_modules/mcp-smoke*"))
    score(f"{title}: npm takes one platform's package", ["mcp-smoke", platform.npm_name], installed)
    try_demo(f"{title}, npx", machine, ["npx", "--offline", "mcp-smoke"])
    # npx runs a command with `sh -c`. Bash makes way for the command, but dash stays in between.
    npx = ["npx", "--offline", "--script-shell=bash", "mcp-smoke"]
    for how in INTERRUPTIONS:
        try_interrupted(f"{title}, npx", machine, npx, url, how)

    test_launcher(title, machine, command, prefix / "lib/node_modules" / platform.npm_name / "mcp-smoke")


def test_launcher(title: str, machine: Machine, command: Path, binary: Path) -> None:
    binary.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{HERE / "stand_in.py"}" "$@"\n')
    ran = machine.run(command, "two words", "", "$HOME", stdin="input")
    wanted = (42, "['two words', '', '$HOME'] input\n", "to stderr\n")
    score(f"{title}: arguments, streams and exit code", wanted, (ran.returncode, ran.stdout, ran.stderr))
    score(f"{title}: death by a signal", -signal.SIGKILL, machine.run(command, "die").returncode)

    terminal = Terminal(machine, [command, "listen"])
    terminal.read(until="listening")
    for how in ["Ctrl-C", "SIGTERM to the pid", "SIGTERM to the group", "SIGINT to the pid", "SIGHUP to the pid"]:
        terminal.screen = ""
        terminal.interrupt(how)
        terminal.read(until="heard")
        time.sleep(0.5)  # For a repeat to arrive, and for the launcher to take the next signal as a new one.
        terminal.type("end")  # The terminal echoes this after all that was printed.
        terminal.read(until="end")
        name = "SIGINT" if how == "Ctrl-C" else how.split()[0]
        score(f"{title}: {how} arrives once", [name], re.findall(r"heard (\w+)", terminal.screen))
    terminal.type("\n")
    score(f"{title}: the terminal can be read", (0, True), (terminal.finish(), "read end" in terminal.screen))

    binary.chmod(0o644)
    expect(f"{title}: a binary that cannot be run", machine.run(command), 2, "error: cannot run")
    shutil.rmtree(binary.parent)
    expect(f"{title}: a missing optional dependency", machine.run(command), 2, "without --omit=optional")
    (machine.home / "riscv.js").write_text("Object.defineProperty(process, 'arch', { value: 'riscv64' });")
    expect(f"{title}: another platform", machine.run("node", "-r", "./riscv.js", command), 2, "riscv64, only for")


def main(packages: Path, scratch: Path) -> None:
    user = Machine(scratch / "archive")
    with tarfile.open(only(packages, "*.tar.gz")) as archive:
        names = sorted(archive.getnames())
    score("the archive's files", ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "mcp-smoke"], names)
    user.prepare("tar", "-xzf", only(packages, "*.tar.gz"))
    binary = user.home / "mcp-smoke"
    content = binary.read_bytes()
    platform = identify(content).platform
    score(f"the binary's {len(content):,} bytes are at most {SIZE_LIMIT:,}", True, len(content) <= SIZE_LIMIT)
    score("no Rust is on PATH", "", user.run("sh", "-c", "command -v cargo; command -v rustc").stdout)
    files = sorted(path for path in packages.iterdir() if path.name != "SHA256SUMS")
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}" for path in files]
    score("SHA256SUMS covers every package", sums, (packages / "SHA256SUMS").read_text().splitlines())
    tarballs = list(packages.glob("*.tgz"))
    score("no npm package has a script", [None, None], [npm_manifest(path).get("scripts") for path in tarballs])

    # The real packages come last, and so take the place of this platform's sample.
    tarballs = test_packing(scratch) + tarballs
    test_action(scratch, packages, platform)
    with slow_server(binary) as url, npm_registry(scratch / "registry", tarballs) as registry:
        try_command("archive", user, [binary], url)
        score("the wheel has the same binary", True, test_wheel(scratch, packages, url).read_bytes() == content)
        for title, machine in node_machines(scratch, registry).items():
            test_npm(title, machine, packages, platform, url)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
    print(f"packages: {scores['passed']} passed, {scores['failed']} failed")
    sys.exit(1 if scores["failed"] else 0)
