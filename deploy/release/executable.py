"""Reads from an executable's own headers which machines can run it."""

import re
import struct
from dataclasses import dataclass
from typing import Literal

ELF_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian.
ELF_MACHINES = {62: "x86_64", 183: "aarch64"}
SHT_DYNAMIC = 6
SHT_GNU_VERNEED = 0x6FFFFFFE
DT_NEEDED = 1

MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"
MACH_O_MACHINES = {0x01000007: "x86_64", 0x0100000C: "arm64"}
LC_VERSION_MIN_MACOSX = 0x24
LC_BUILD_VERSION = 0x32

# A manylinux tag promises that the wheel needs only what every such system has.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d+")
# The oldest glibc that Rust's standard library supports.
OLDEST_GLIBC = (2, 17)


class UnsupportedExecutable(Exception):
    """The file cannot be packaged. The message completes a sentence that begins with its name."""


@dataclass(frozen=True)
class Platform:
    system: Literal["linux", "darwin"]
    # As `uname -m` prints it.
    machine: str
    # The oldest glibc or macOS on which the executable starts.
    oldest: tuple[int, int]


@dataclass(frozen=True)
class Section:
    kind: int
    offset: int
    size: int
    # The index of the section that holds this one's strings.
    link: int
    info: int


def read_platform(binary: bytes) -> Platform:
    try:
        if binary.startswith(ELF_MAGIC):
            return read_elf(binary)
        if binary.startswith(MACH_O_MAGIC):
            return read_mach_o(binary)
    except (struct.error, IndexError, ValueError) as error:
        raise UnsupportedExecutable("is damaged or incomplete") from error
    raise UnsupportedExecutable("is not a 64-bit executable for Linux or macOS")


def read_elf(binary: bytes) -> Platform:
    (machine,) = struct.unpack_from("<H", binary, 18)
    if machine not in ELF_MACHINES:
        raise UnsupportedExecutable("is for a processor other than x86_64 and aarch64")

    sections = read_sections(binary)
    oldest = OLDEST_GLIBC
    for section in sections:
        if section.kind == SHT_DYNAMIC:
            for library in needed_libraries(binary, section, sections[section.link]):
                if not SYSTEM_LIBRARY.fullmatch(library):
                    raise UnsupportedExecutable(f"needs {library}, which not every Linux has")
        elif section.kind == SHT_GNU_VERNEED:
            for name in needed_versions(binary, section, sections[section.link]):
                if name.startswith("GLIBC_"):
                    oldest = max(oldest, glibc_release(name))
    return Platform("linux", ELF_MACHINES[machine], oldest)


def read_sections(binary: bytes) -> list[Section]:
    (table,) = struct.unpack_from("<Q", binary, 40)
    entry_size, count = struct.unpack_from("<HH", binary, 58)
    if count == 0:
        raise UnsupportedExecutable("has no section headers to say which glibc it needs")
    return [
        Section(*struct.unpack_from("<4xI16xQQII", binary, table + index * entry_size))
        for index in range(count)
    ]


def needed_libraries(binary: bytes, section: Section, strings: Section) -> list[str]:
    entries = struct.iter_unpack("<qQ", binary[section.offset : section.offset + section.size])
    return [read_string(binary, strings, value) for tag, value in entries if tag == DT_NEEDED]


def needed_versions(binary: bytes, section: Section, strings: Section) -> list[str]:
    """The section is a linked list of libraries, each with a linked list of symbol versions."""
    names = []
    library = section.offset
    for _ in range(section.info):
        count, to_first_version, to_next_library = struct.unpack_from("<2xH4xII", binary, library)
        version = library + to_first_version
        for _ in range(count):
            name, to_next_version = struct.unpack_from("<8xII", binary, version)
            names.append(read_string(binary, strings, name))
            version += to_next_version
        library += to_next_library
    return names


def read_string(binary: bytes, strings: Section, index: int) -> str:
    start = strings.offset + index
    return binary[start : binary.index(b"\0", start)].decode()


def glibc_release(symbol_version: str) -> tuple[int, int]:
    numbers = re.match(r"GLIBC_(\d+)\.(\d+)", symbol_version)
    if numbers is None:
        raise UnsupportedExecutable(f"needs {symbol_version}, which names no release of glibc")
    return int(numbers[1]), int(numbers[2])


def read_mach_o(binary: bytes) -> Platform:
    machine, command_count = struct.unpack_from("<4xI8xI", binary)
    if machine not in MACH_O_MACHINES:
        raise UnsupportedExecutable("is for a processor other than x86_64 and arm64")

    offset = 32
    for _ in range(command_count):
        command, size = struct.unpack_from("<II", binary, offset)
        if command in (LC_BUILD_VERSION, LC_VERSION_MIN_MACOSX):
            field = 12 if command == LC_BUILD_VERSION else 8
            minor, major = struct.unpack_from("<xBH", binary, offset + field)
            return Platform("darwin", MACH_O_MACHINES[machine], (major, minor))
        offset += size
    raise UnsupportedExecutable("does not say which macOS it needs")
