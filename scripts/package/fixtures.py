"""What the tests of the packages are made of: a user's machine, a terminal, a registry and other systems' binaries."""

import fcntl
import functools
import http.server
import json
import os
import select
import shutil
import signal
import struct
import subprocess
import tarfile
import termios
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

Command = Sequence[str | Path]
TIME_LIMIT = 60


class Machine:
    """An empty home folder, and a PATH with only a few basic programs: no cargo and no rustc."""

    def __init__(self, home: Path, **variables: str) -> None:
        self.home = home
        self.bin = home / "bin"
        self.bin.mkdir(parents=True)
        self.env = {"HOME": str(home), "PATH": str(self.bin), **variables}
        for name in ["awk", "bash", "cat", "cp", "cut", "gzip", "mkdir", "sh", "sha256sum", "shasum", "tar"]:
            if path := shutil.which(name):
                (self.bin / name).symlink_to(path)

    def add_script(self, name: str, text: str) -> None:
        (self.bin / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.bin / name).chmod(0o755)

    def run(self, *command: str | Path, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.home,
            env=self.env | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
            check=False,
        )

    def prepare(self, *command: str | Path) -> None:
        """Runs a step without which the tests cannot go on."""
        ran = self.run(*command)
        if ran.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{ran.stdout}{ran.stderr}")


class Terminal:
    """A command in the foreground of a terminal of its own."""

    def __init__(self, machine: Machine, command: Command) -> None:
        self.screen = ""
        self.keyboard, device = os.openpty()
        self.process = subprocess.Popen(
            command,
            cwd=machine.home,
            env=machine.env,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509 (one system call, and no lock)
        )
        os.close(device)

    def type(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def interrupt(self, how: str) -> None:
        """`how` is "Ctrl-C", or such as "SIGTERM to the pid" or "SIGTERM to the group"."""
        if how == "Ctrl-C":
            self.type("\x03")
        else:
            send = os.killpg if how.endswith("group") else os.kill
            send(self.process.pid, signal.Signals[how.split()[0]])

    def read(self, until: str | None = None) -> None:
        """Reads until the text appears, or else until the terminal is closed."""
        deadline = time.monotonic() + TIME_LIMIT
        while until is None or until not in self.screen:
            if not select.select([self.keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
                os.killpg(self.process.pid, signal.SIGKILL)
                raise TimeoutError(f"{self.process.args!r} hangs after:\n{self.screen}")
            try:
                chunk = os.read(self.keyboard, 65536)
            except OSError:  # How Linux says that it is closed.
                return
            if not chunk:
                return
            self.screen += chunk.decode(errors="replace")

    def finish(self) -> int:
        self.read()
        code = self.process.wait(TIME_LIMIT)
        os.close(self.keyboard)
        return code


@contextmanager
def slow_server(binary: Path) -> Iterator[str]:
    command: Command = [binary, "demo", "--serve", "--latency", "300"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def npm_manifest(tarball: Path) -> dict[str, object]:
    with tarfile.open(tarball) as archive:
        file = archive.extractfile("package/package.json")
        assert file
        return dict(json.load(file))


@contextmanager
def npm_registry(folder: Path, tarballs: list[Path]) -> Iterator[str]:
    """Serves the packages on loopback, so that npm itself chooses among the platforms."""
    folder.mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=str(folder)))
    url = f"http://127.0.0.1:{server.server_port}"
    for tarball in tarballs:
        shutil.copy(tarball, folder)
        manifest = npm_manifest(tarball) | {"dist": {"tarball": f"{url}/{tarball.name}"}}
        name, version = str(manifest["name"]), manifest["version"]
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
        (folder / name).write_text(json.dumps(listing))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield url
    finally:
        server.shutdown()


# The headers of executables, with only the fields that packing reads.


def elf(machine: int, loader: bytes = b"") -> bytes:
    header = struct.pack("<6s12xH12xQ14xHH6x", b"\x7fELF\x02\x01", machine, 64, 56, 1)
    return header + struct.pack("<I4xQ16xQ16x", 3 if loader else 1, 120, len(loader)) + loader


def mach_o(cpu: int, version_command: list[int]) -> bytes:
    other_command = [0x1B, 8]
    words = [0xFEEDFACF, cpu, 0, 2, 2, 0, 0, 0, *other_command, *version_command]
    return struct.pack(f"<{len(words)}I", *words)


def pe(machine: int) -> bytes:
    return struct.pack("<2s58xI4sH", b"MZ", 64, b"PE", machine)
