#!/usr/bin/env python3
"""Packs executables that are already built as wheels and npm packages, and prints their paths.

Each executable gets a wheel and an npm package for the platform that its headers name. One more
npm package, the launcher, depends on all of those. The same inputs give the same bytes.
It needs Python 3.11 or later, and publishes nothing.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import re
import stat
import sys
import tarfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

from executable import Platform, UnsupportedExecutable, read_platform

ROOT = Path(__file__).resolve().parents[2]
NAME = "skilltrial"
NPM_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}
PYTHON_STAGES = {"alpha": "a", "beta": "b", "rc": "rc"}


class PackagingError(Exception):
    """A problem with the input, in words for the person who makes the release."""


@dataclass(frozen=True)
class Project:
    version: str
    summary: str
    license: str
    repository: str | None


@dataclass(frozen=True)
class File:
    path: str
    content: bytes
    mode: int = 0o644


def read_project(repository: str | None) -> Project:
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
    crate = tomllib.loads((ROOT / "cli/Cargo.toml").read_text())["package"]
    return Project(workspace["version"], crate["description"], workspace["license"], repository)


def description(project: Project) -> str:
    """The page on a registry. The README would not do, since its links are relative."""
    text = (ROOT / "deploy/release/description.md").read_text()
    if project.repository:
        text += f"\nThe manual and the source are at <{project.repository}>.\n"
    return text


def python_version(version: str) -> str:
    """Cargo's 1.2.0-rc.1 is Python's 1.2.0rc1."""
    parts = re.fullmatch(r"(\d+\.\d+\.\d+)(?:-(alpha|beta|rc)\.?(\d+))?", version)
    if parts is None:
        raise PackagingError(
            f"a wheel cannot have the version {version}; "
            "end a pre-release with -alpha.N, -beta.N or -rc.N"
        )
    release, stage, number = parts.groups()
    if stage is None:
        return release
    return f"{release}{PYTHON_STAGES[stage]}{int(number)}"


def wheel_platform(platform: Platform) -> str:
    major, minor = platform.oldest
    if platform.system == "linux":
        return f"manylinux_{major}_{minor}_{platform.machine}"
    # From macOS 11 on, installers match only tags with a minor version of 0, so round up.
    if major >= 11 and minor > 0:
        return f"macosx_{major + 1}_0_{platform.machine}"
    return f"macosx_{major}_{minor}_{platform.machine}"


def wheel_metadata(project: Project) -> str:
    headers = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {python_version(project.version)}",
        f"Summary: {project.summary}",
        f"License-Expression: {project.license}",
        "License-File: LICENSE",
        "Classifier: Environment :: Console",
        "Classifier: Programming Language :: Rust",
        "Classifier: Topic :: Software Development :: Testing",
        "Description-Content-Type: text/markdown",
    ]
    if project.repository:
        headers.append(f"Project-URL: Repository, {project.repository}")
    return "\n".join(headers) + "\n\n" + description(project)


def wheel_record(path: str, files: list[File]) -> File:
    rows = []
    for file in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.content).digest())
        rows.append(f"{file.path},sha256={digest.decode().rstrip('=')},{len(file.content)}\n")
    rows.append(f"{path},,\n")
    return File(path, "".join(rows).encode())


def write_wheel(folder: Path, project: Project, platform: Platform, binary: bytes) -> Path:
    stem = f"{NAME}-{python_version(project.version)}"
    tag = f"py3-none-{wheel_platform(platform)}"
    wheel = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = [
        # Installers copy a script into bin/ as it is, so no Python starts when it runs.
        File(f"{stem}.data/scripts/{NAME}", binary, 0o755),
        File(f"{stem}.dist-info/METADATA", wheel_metadata(project).encode()),
        File(f"{stem}.dist-info/WHEEL", wheel.encode()),
        File(f"{stem}.dist-info/licenses/LICENSE", (ROOT / "LICENSE").read_bytes()),
    ]
    files.append(wheel_record(f"{stem}.dist-info/RECORD", files))

    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            entry = zipfile.ZipInfo(file.path, date_time=(1980, 1, 1, 0, 0, 0))
            # pip keeps the executable bit only on an entry that is marked as a regular file.
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return path


def npm_name(platform: Platform) -> str:
    """npm/launcher.js makes the same name from Node's `process.platform` and `process.arch`."""
    return f"@{NAME}/{platform.system}-{NPM_PROCESSORS[platform.machine]}"


def write_npm_package(
    folder: Path, project: Project, name: str, fields: dict[str, object], program: File
) -> Path:
    manifest = {
        "name": name,
        "version": project.version,
        "description": project.summary,
        "license": project.license,
        **fields,
    }
    if project.repository:
        # npm accepts a workflow's provenance only if this names the workflow's repository.
        manifest["repository"] = {"type": "git", "url": f"git+{project.repository}.git"}
    files = [
        File("package.json", json.dumps(manifest, indent=2).encode() + b"\n"),
        File("README.md", description(project).encode()),
        File("LICENSE", (ROOT / "LICENSE").read_bytes()),
        program,
    ]

    # The name that `npm pack` would give it.
    path = folder / f"{name.removeprefix('@').replace('/', '-')}-{project.version}.tgz"
    with (
        gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for file in files:
            entry = tarfile.TarInfo(f"package/{file.path}")
            entry.size = len(file.content)
            entry.mode = file.mode
            archive.addfile(entry, io.BytesIO(file.content))
    return path


def write_npm_binary(folder: Path, project: Project, platform: Platform, binary: bytes) -> Path:
    fields: dict[str, object] = {
        "os": [platform.system],
        "cpu": [NPM_PROCESSORS[platform.machine]],
        # Yarn would otherwise keep the executable in a zip file, where it cannot be run.
        "preferUnplugged": True,
    }
    if platform.system == "linux":
        fields["libc"] = ["glibc"]
    program = File(f"bin/{NAME}", binary, 0o755)
    return write_npm_package(folder, project, npm_name(platform), fields, program)


def write_npm_launcher(folder: Path, project: Project, names: list[str]) -> Path:
    fields: dict[str, object] = {
        "bin": {NAME: "launcher.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dict.fromkeys(sorted(names), project.version),
    }
    program = File("launcher.js", (ROOT / "deploy/release/npm/launcher.js").read_bytes(), 0o755)
    return write_npm_package(folder, project, NAME, fields, program)


def glibc_version(text: str) -> tuple[int, int]:
    major, minor = text.split(".")
    return int(major), int(minor)


def check_platform(path: Path, binary: bytes, max_glibc: tuple[int, int] | None) -> Platform:
    try:
        platform = read_platform(binary)
    except UnsupportedExecutable as error:
        raise PackagingError(f"{path} {error}") from error
    if platform.system == "linux" and max_glibc and platform.oldest > max_glibc:
        major, minor = platform.oldest
        raise PackagingError(
            f"{path} needs glibc {major}.{minor}, which is later than --max-glibc allows; "
            "build it on an older system"
        )
    return platform


def write_packages(
    folder: Path, project: Project, paths: list[Path], max_glibc: tuple[int, int] | None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = []
    for path in paths:
        binary = path.read_bytes()
        platform = check_platform(path, binary, max_glibc)
        if npm_name(platform) in names:
            raise PackagingError(f"{path} is for the same platform as an earlier executable")
        names.append(npm_name(platform))
        print(write_wheel(folder, project, platform, binary))
        print(write_npm_binary(folder, project, platform, binary))
    print(write_npm_launcher(folder, project, names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the packages")
    parser.add_argument("binary", type=Path, nargs="+", help="one executable for each platform")
    parser.add_argument("--repository", metavar="URL", help="the project's page, to link to")
    parser.add_argument(
        "--max-glibc",
        metavar="X.Y",
        type=glibc_version,
        help="refuse a Linux executable that needs a later glibc",
    )
    arguments = parser.parse_args()
    try:
        project = read_project(arguments.repository)
        write_packages(arguments.folder, project, arguments.binary, arguments.max_glibc)
    except (PackagingError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
