"""The platforms that have packages. A binary's own header says which one it is for, so no label can be untrue."""

import struct
from dataclasses import dataclass


class PackagingError(Exception):
    """Something that whoever packs can put right."""


@dataclass(frozen=True)
class Platform:
    system: str  # As GitHub's RUNNER_OS, which the action names its download by.
    cpu: str  # As Rust spells it.

    @property
    def program(self) -> str:
        return "mcp-smoke.exe" if self.system == "Windows" else "mcp-smoke"

    @property
    def npm_os(self) -> str:
        return {"Linux": "linux", "macOS": "darwin", "Windows": "win32"}[self.system]

    @property
    def npm_cpu(self) -> str:
        return {"x86_64": "x64", "aarch64": "arm64"}[self.cpu]

    @property
    def npm_name(self) -> str:
        return f"mcp-smoke-{self.npm_os}-{self.npm_cpu}"

    @property
    def archive(self) -> str:
        return f"mcp-smoke-{self.system}-{self.npm_cpu.upper()}.tar.gz"


RELEASED = {
    "x86_64-unknown-linux-musl": Platform("Linux", "x86_64"),
    "aarch64-unknown-linux-musl": Platform("Linux", "aarch64"),
    "x86_64-apple-darwin": Platform("macOS", "x86_64"),
    "aarch64-apple-darwin": Platform("macOS", "aarch64"),
    "x86_64-pc-windows-msvc": Platform("Windows", "x86_64"),
}
TARGETS = RELEASED | {
    "x86_64-unknown-linux-gnu": Platform("Linux", "x86_64"),
    "aarch64-unknown-linux-gnu": Platform("Linux", "aarch64"),
}


@dataclass(frozen=True)
class Binary:
    content: bytes
    platform: Platform
    wheel_tags: list[str]
    libc: str | None = None  # The C library that a Linux binary loads, unless it is static.


def identify(content: bytes) -> Binary:
    try:
        if content.startswith(b"\x7fELF\x02\x01"):  # 64 bits, little-endian
            return identify_elf(content)
        if content.startswith(b"\xcf\xfa\xed\xfe"):
            return identify_mach_o(content)
        if content.startswith(b"MZ"):
            return identify_pe(content)
    except (KeyError, struct.error):
        pass  # Another processor, or a file that is cut short.
    raise PackagingError(f"the binary is not an executable for any of {', '.join(TARGETS)}")


def number(content: bytes, offset: int, size: int) -> int:
    return int(struct.unpack_from({2: "<H", 4: "<I", 8: "<Q"}[size], content, offset)[0])


def identify_elf(content: bytes) -> Binary:
    pt_interp = 3
    cpu = {62: "x86_64", 183: "aarch64"}[number(content, 18, 2)]
    platform = Platform("Linux", cpu)
    table, entry_size, entries = number(content, 32, 8), number(content, 54, 2), number(content, 56, 2)
    for index in range(entries):
        entry = table + index * entry_size
        if number(content, entry, 4) == pt_interp:
            start, length = number(content, entry + 8, 8), number(content, entry + 32, 8)
            libc = "musl" if b"musl" in content[start : start + length] else "glibc"
            # It needs the libraries of the machine that built it. This tag promises no more, and PyPI refuses it.
            return Binary(content, platform, [f"linux_{cpu}"], libc)
    return Binary(content, platform, [f"manylinux_2_17_{cpu}", f"musllinux_1_1_{cpu}"])


def identify_mach_o(content: bytes) -> Binary:
    # Where LC_VERSION_MIN_MACOSX and LC_BUILD_VERSION keep the oldest macOS that the binary runs on.
    version_offsets = {0x24: 8, 0x32: 12}
    cpu, wheel_cpu = {0x1000007: ("x86_64", "x86_64"), 0x100000C: ("aarch64", "arm64")}[number(content, 4, 4)]
    command = 32
    for _ in range(number(content, 16, 4)):
        if offset := version_offsets.get(number(content, command, 4)):
            major, minor = divmod(number(content, command + offset, 4) >> 8, 256)
            if major >= 11 and minor > 0:
                major, minor = major + 1, 0  # From macOS 11 on, installers know only whole versions.
            return Binary(content, Platform("macOS", cpu), [f"macosx_{major}_{minor}_{wheel_cpu}"])
        command += number(content, command + 4, 4)
    raise PackagingError("the binary does not say which macOS it needs")


def identify_pe(content: bytes) -> Binary:
    header = number(content, 60, 4)
    cpu = {0x8664: "x86_64"}[number(content, header + 4, 2)]
    return Binary(content, Platform("Windows", cpu), ["win_amd64"])


def require_target(binary: Binary, target: str) -> None:
    if binary.platform != TARGETS[target]:
        raise PackagingError(f"the binary is for {binary.platform.system} on {binary.platform.cpu}, not for {target}")
    if target.endswith("-musl") and binary.libc:
        raise PackagingError(f"the binary loads {binary.libc}, but one for {target} must be static")
