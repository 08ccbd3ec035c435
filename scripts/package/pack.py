"""Packs one binary as npm packages, a wheel and an archive, and writes their SHA256SUMS."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from packaging.version import Version

from platforms import RELEASED, TARGETS, Binary, PackagingError, identify, require_target

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"]
PACKAGE_PATTERNS = ["mcp-smoke-*.tgz", "mcp-smoke-*.tar.gz", "mcp_smoke-*.whl"]


def run(program: str, *arguments: str | Path, cwd: Path) -> str:
    # On Windows, npm is npm.cmd, which only a search by extension finds.
    path = shutil.which(program)
    if not path:
        raise PackagingError(f"{program} is not on PATH")
    ran = subprocess.run([path, *arguments], cwd=cwd, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if ran.returncode != 0:
        raise PackagingError(f"{program} exited with {ran.returncode}")
    return ran.stdout


def build(target: str | None) -> Path:
    flags = ["--release", "--locked", *(["--target", target] if target else [])]
    # Cargo says where the binary is, since its configuration can move it.
    output = run("cargo", "build", *flags, "--message-format=json-render-diagnostics", cwd=ROOT)
    for message in map(json.loads, output.splitlines()):
        if message.get("executable") and message["target"]["name"] == "mcp-smoke":
            return Path(message["executable"])
    raise PackagingError("cargo built no mcp-smoke")


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # As bytes, so that Windows adds no carriage returns.
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)


def copy_texts(names: list[str], folder: Path) -> None:
    for name in names:
        write(folder / name, (ROOT / name).read_text(encoding="utf-8"))


def npm_pack(folder: Path, fields: dict[str, Any], repository: str | None, out: Path) -> None:
    manifest = fields | {"version": CRATE["version"], "license": CRATE["license"]}
    if repository:
        manifest["repository"] = {"type": "git", "url": f"git+{repository}.git"}
    write(folder / "package.json", json.dumps(manifest, indent=2) + "\n")
    copy_texts(LICENSES, folder)
    run("npm", "pack", "--offline", "--no-update-notifier", "--loglevel=error", "--pack-destination", out, cwd=folder)


def pack_npm_launcher(folder: Path, repository: str | None, out: Path) -> None:
    write(folder / "launcher.js", (HERE / "launcher.js").read_text(encoding="utf-8"), 0o755)
    copy_texts(["README.md"], folder)
    fields = {
        "name": "mcp-smoke",
        "description": CRATE["description"],
        "keywords": CRATE["keywords"],
        "bin": {"mcp-smoke": "launcher.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform.npm_name: CRATE["version"] for platform in RELEASED.values()},
    }
    npm_pack(folder, fields, repository, out)


def pack_npm_binary(binary: Binary, folder: Path, repository: str | None, out: Path) -> None:
    platform = binary.platform
    write(folder / platform.program, binary.content, 0o755)
    fields = {
        "name": platform.npm_name,
        "description": f"The binary of mcp-smoke for {platform.system} on {platform.npm_cpu}",
        "os": [platform.npm_os],
        "cpu": [platform.npm_cpu],
        # Yarn would otherwise leave the binary in a zip file, where it cannot be run.
        "preferUnplugged": True,
    }
    if binary.libc:
        fields["libc"] = [binary.libc]
    npm_pack(folder, fields, repository, out)


def pack_wheel(binary: Binary, folder: Path, repository: str | None, out: Path) -> None:
    version = Version(CRATE["version"])  # Cargo's 1.0.0-rc.1 is Python's 1.0.0rc1.
    info = folder / f"mcp_smoke-{version}.dist-info"
    # Installers put what is in `scripts` on PATH as it is, so no Python stands between the user and the binary.
    write(folder / f"mcp_smoke-{version}.data" / "scripts" / binary.platform.program, binary.content, 0o755)
    copy_texts(LICENSES, info / "licenses")
    metadata = [
        "Metadata-Version: 2.4",
        "Name: mcp-smoke",
        f"Version: {version}",
        f"Summary: {CRATE['description']}",
        f"Keywords: {','.join(CRATE['keywords'])}",
        f"License-Expression: {CRATE['license']}",
        *(f"License-File: {name}" for name in LICENSES),
        *([f"Project-URL: Repository, {repository}"] if repository else []),
        "Description-Content-Type: text/markdown",
        "",
        (ROOT / "README.md").read_text(encoding="utf-8"),
    ]
    write(info / "METADATA", "\n".join(metadata))
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in binary.wheel_tags)
    write(info / "WHEEL", f"Wheel-Version: 1.0\nGenerator: mcp-smoke\nRoot-Is-Purelib: false\n{tags}")
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", out, ".", cwd=folder)


def pack_archive(binary: Binary, folder: Path, out: Path) -> None:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    write(folder / binary.platform.program, binary.content, 0o755)
    copy_texts(["README.md", *LICENSES], folder)
    with tarfile.open(out / binary.platform.archive, "w:gz", compresslevel=6) as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=without_owner)


def packages_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in PACKAGE_PATTERNS for path in folder.glob(pattern))


def pack(binary: Binary, repository: str | None, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    # One of another version or platform would be caught by the patterns that users install with.
    for earlier in packages_in(out):
        earlier.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        pack_npm_launcher(Path(scratch, "launcher"), repository, out)
        pack_npm_binary(binary, Path(scratch, "binary"), repository, out)
        pack_wheel(binary, Path(scratch, "wheel"), repository, out)
        pack_archive(binary, Path(scratch, "archive"), out)
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in packages_in(out)]
    write(out / "SHA256SUMS", "".join(sums))
    for path in [*packages_in(out), out / "SHA256SUMS"]:
        print(path)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/package.sh", description=__doc__)
    option = parser.add_argument
    option("--binary", metavar="FILE", help="pack this binary [default: $MCP_SMOKE_BIN, else a release build]")
    option("--target", metavar="TRIPLE", choices=TARGETS, help="the Rust target to build for, or to hold the binary to")
    option("--out", metavar="FOLDER", type=Path, default=ROOT / "target/package-dist", help="where to write")
    option("--repository", metavar="URL", default=CRATE.get("repository"), help="the repository's web address")
    options = parser.parse_args()
    try:
        given = options.binary or os.environ.get("MCP_SMOKE_BIN")
        path = Path(given) if given else build(options.target)
        # Like the other scripts, this takes the name of a program on PATH too.
        binary = identify((path if path.is_file() else Path(shutil.which(str(path)) or path)).read_bytes())
        if options.target:
            require_target(binary, options.target)
        pack(binary, options.repository, options.out.resolve())
    except (PackagingError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
