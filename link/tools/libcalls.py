#!/usr/bin/env python3
"""Prints src/libcalls.txt by asking LLVM 22 itself. Needs clang-22 and llvm-22-dev."""

import collections
import pathlib
import re
import string
import subprocess
import tempfile
import textwrap

# A pattern for each family of triples, and the members that stand for it.
FAMILIES = {
    "x86_64-*-linux-gnu": ["x86_64-pc-linux-gnu", "x86_64-unknown-linux-gnu"],
    "x86_64-*-linux-musl": ["x86_64-unknown-linux-musl", "x86_64-alpine-linux-musl"],
    "x86_64-unknown-freebsd*": ["x86_64-unknown-freebsd", "x86_64-unknown-freebsd14.1"],
    "i[3-6]86-*-linux-gnu": ["i386-pc-linux-gnu", "i686-unknown-linux-gnu"],
    "i[3-6]86-*-linux-musl": ["i386-pc-linux-musl", "i686-unknown-linux-musl"],
    "aarch64-*-linux-gnu": ["aarch64-unknown-linux-gnu", "aarch64-redhat-linux-gnu"],
    "aarch64-*-linux-musl": ["aarch64-unknown-linux-musl"],
    "armv[5-8]*-linux-gnueabihf": ["armv7-unknown-linux-gnueabihf", "armv6kz-unknown-linux-gnueabihf"],
    "thumbv[7-8]*-linux-gnueabihf": ["thumbv7-unknown-linux-gnueabihf", "thumbv8a-unknown-linux-gnueabihf"],
    "armv[4-8]*-linux-gnueabi": ["armv4t-unknown-linux-gnueabi", "armv7-unknown-linux-gnueabi"],
    "thumbv[6-8]*-none-eabi": ["thumbv6m-unknown-none-eabi", "thumbv7em-unknown-none-eabi"],
    "thumbv[7-8]*-none-eabihf": ["thumbv7em-unknown-none-eabihf", "thumbv8m.main-unknown-none-eabihf"],
    "riscv64-*-linux-gnu": ["riscv64-unknown-linux-gnu"],
    "riscv64-*-linux-musl": ["riscv64-unknown-linux-musl"],
    "powerpc64le-*-linux-gnu": ["powerpc64le-unknown-linux-gnu"],
    "s390x-*-linux-gnu": ["s390x-unknown-linux-gnu", "s390x-ibm-linux-gnu"],
    "loongarch64-*-linux-gnu": ["loongarch64-unknown-linux-gnu"],
    "wasm32-unknown-unknown": ["wasm32-unknown-unknown"],
    "wasm32-unknown-wasi*": ["wasm32-unknown-wasi", "wasm32-unknown-wasip1"],
    "arm64-apple-macosx[12][0-9].*": ["arm64-apple-macosx11.0.0", "arm64-apple-macosx26.0.0"],
    "x86_64-apple-macosx10.1[0-9].*": ["x86_64-apple-macosx10.12.0", "x86_64-apple-macosx10.15.0"],
    "x86_64-apple-macosx1[1-9].*": ["x86_64-apple-macosx11.0.0", "x86_64-apple-macosx15.0.0"],
}

PROGRAM = """
#include <cstdio>
#include "llvm/LTO/LTO.h"
int main(int, char **argv) {
  for (auto name : llvm::lto::LTO::getRuntimeLibcallSymbols(llvm::Triple(argv[1]))) puts(name);
}
"""


def words(*command: str | pathlib.Path) -> list[str]:
    return subprocess.check_output(command, text=True).split()


def every_name() -> list[str]:
    header = pathlib.Path(words("llvm-config-22", "--includedir")[0], "llvm/IR/RuntimeLibcalls.inc")
    table = header.read_text().split("RuntimeLibcallImplNameTableStorage[] =")[1].split(";")[0]
    # Names that start with `#` are ARM64EC's spellings of the others.
    return sorted(set(re.findall(r'"([^#"][^"]*)\\0"', table)))


def main() -> None:
    lists = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        source, program = pathlib.Path(folder, "list.cpp"), pathlib.Path(folder, "list")
        source.write_text(PROGRAM)
        flags = words("llvm-config-22", "--cxxflags", "--ldflags", "--libs")
        subprocess.check_call(["clang++-22", source, "-o", program, *flags])
        for pattern, triples in FAMILIES.items():
            first, *others = [tuple(dict.fromkeys(words(program, triple))) for triple in triples]
            assert all(other == first for other in others), f"{pattern} is not one family"
            assert list(first) == sorted(first), "lld no longer extracts in alphabetical order"
            lists[first].append(pattern)

    print("# Written by tools/libcalls.py from LLVM 22's LTO::getRuntimeLibcallSymbols.")
    print("# `= LETTER PATTERN…` names a family of triples.", end=" ")
    print("`: LETTERS` starts the names that just those families have.")
    targets = dict(zip(string.ascii_lowercase, lists))
    for letter, names in targets.items():
        print("=", letter, *lists[names])
    groups = collections.defaultdict(list)
    for name in every_name():
        groups["".join(letter for letter, names in targets.items() if name in names)].append(name)
    for letters, group in sorted(groups.items(), reverse=True):
        print(f": {letters}".strip())
        print(textwrap.fill(" ".join(group), 110, break_on_hyphens=False))


main()
