"""Tests the packages of platforms that cannot run here, the refusals, and binstall's metadata."""

import json
import os
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "deploy/release"))

import package  # noqa: E402

# Any small program that is linked to glibc will do.
PROGRAM = Path("/bin/true").read_bytes()
VERSION = package.read_project(None).version


def elf(machine: int) -> bytes:
    return PROGRAM[:18] + struct.pack("<H", machine) + PROGRAM[20:]


def mach_o(machine: int, *command: int) -> bytes:
    return struct.pack(f"<8I{len(command)}I", 0xFEEDFACF, machine, 0, 2, 1, 0, 0, 0, *command)


EVERY_PLATFORM = [
    elf(62),
    elf(183),
    mach_o(0x01000007, 0x24, 16, 0x000A0C00, 0),
    mach_o(0x0100000C, 0x32, 24, 1, 0x000B0000, 0, 0),
]


class ReleaseTest(unittest.TestCase):
    def setUp(self) -> None:
        self.work = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.work / "out"

    def pack(self, binaries: list[bytes], *flags: str) -> subprocess.CompletedProcess[str]:
        command = [ROOT / "deploy/release/package.py", *flags, self.out]
        for index, binary in enumerate(binaries):
            command.append(self.work / str(index))
            command[-1].write_bytes(binary)
        return subprocess.run(command, capture_output=True, text=True)

    def manifest(self, stem: str) -> dict:
        with tarfile.open(self.out / f"{stem}-{VERSION}.tgz") as archive:
            return json.load(archive.extractfile("package/package.json"))

    def test_each_platform_gets_its_packages(self) -> None:
        self.pack(EVERY_PLATFORM).check_returncode()
        for tag in [
            "manylinux_*_x86_64",
            "manylinux_*_aarch64",
            "macosx_10_12_x86_64",
            "macosx_11_0_arm64",
        ]:
            self.assertEqual(len(list(self.out.glob(f"*-py3-none-{tag}.whl"))), 1, tag)

        dependencies = {}
        for system in ["linux", "darwin"]:
            for processor in ["x64", "arm64"]:
                manifest = self.manifest(f"skilltrial-{system}-{processor}")
                self.assertEqual((manifest["os"], manifest["cpu"]), ([system], [processor]))
                self.assertNotIn("scripts", manifest)
                dependencies[manifest["name"]] = manifest["version"]
        self.assertEqual(self.manifest("skilltrial")["optionalDependencies"], dependencies)
        self.assertNotIn("scripts", self.manifest("skilltrial"))

    def test_the_bytes_do_not_depend_on_the_time_or_the_order(self) -> None:
        self.pack(EVERY_PLATFORM).check_returncode()
        first = {path.name: path.read_bytes() for path in self.out.iterdir()}
        # Zip files keep times to two seconds.
        time.sleep(2)
        self.pack(EVERY_PLATFORM[::-1]).check_returncode()
        self.assertEqual({path.name: path.read_bytes() for path in self.out.iterdir()}, first)

    def test_unfit_executables_are_refused(self) -> None:
        for message, binaries, flags in [
            ("is not a 64-bit executable", [b"#!/bin/sh\n"], []),
            ("damaged or incomplete", [PROGRAM[:1000]], []),
            ("a processor other than", [elf(243)], []),
            ("needs libz.so.6", [PROGRAM.replace(b"libc.so.6", b"libz.so.6")], []),
            ("the same platform", [PROGRAM, PROGRAM], []),
            ("later than --max-glibc", [PROGRAM], ["--max-glibc", "2.5"]),
        ]:
            with self.subTest(message):
                result = self.pack(binaries, *flags)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, f"^error: .*{message}")

    def test_pre_releases_get_python_versions(self) -> None:
        self.assertEqual(package.python_version("1.2.0-rc.1"), "1.2.0rc1")
        self.assertEqual(package.python_version("1.2.0-beta2"), "1.2.0b2")
        with self.assertRaises(package.PackagingError):
            package.python_version("1.2.0-nightly")

    def test_binstall_metadata_names_the_archives(self) -> None:
        crate = tomllib.loads((ROOT / "cli/Cargo.toml").read_text())["package"]
        binstall = crate["metadata"]["binstall"]
        release = "{ repo }/releases/download/v{ version }"
        urls = {target: fields["pkg-url"] for target, fields in binstall["overrides"].items()}
        self.assertEqual(
            urls,
            {
                "x86_64-unknown-linux-gnu": f"{release}/skilltrial-Linux-x86_64.tar.gz",
                "aarch64-unknown-linux-gnu": f"{release}/skilltrial-Linux-aarch64.tar.gz",
                "x86_64-apple-darwin": f"{release}/skilltrial-Darwin-x86_64.tar.gz",
                "aarch64-apple-darwin": f"{release}/skilltrial-Darwin-arm64.tar.gz",
            },
        )

        subprocess.run(
            [ROOT / "deploy/release/archive.sh", self.out, "/bin/true"],
            check=True,
            capture_output=True,
        )
        url = urls[f"{os.uname().machine}-unknown-linux-gnu"]
        self.assertEqual(binstall["pkg-fmt"], "tgz")
        with tarfile.open(self.out / url.removeprefix(f"{release}/"), "r:gz") as archive:
            executable = archive.extractfile(binstall["bin-dir"].replace("{ bin }", crate["name"]))
            self.assertEqual(executable.read(), PROGRAM)


if __name__ == "__main__":
    unittest.main()
