"""Inputs that once made a reader raise or run on, and a few seeds so that the targets stay usable."""

import re
import struct

import pytest

from gpu_checkup.binaries.file import BinaryError
from gpu_checkup.binaries.read import read_gpu_code, read_symbols
from gpu_checkup.compat.signatures import clues, harmless, signatures
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(tmp_path, name):
    target, make_seeds = TARGETS[name]
    seeds = list(make_seeds(tmp_path))
    assert seeds
    for seed in seeds[:4]:
        target(seed, tmp_path)


def test_no_pattern_runs_to_the_end_of_a_word_of_any_length():
    """With "cuda" 50,000 times over, one such pattern took minutes."""
    patterns = [harmless(), *(each.compiled() for each in (*signatures().values(), *clues().values()))]
    assert not [each.pattern for each in patterns if re.search(r"(\\[wS]|\])\*", each.pattern)]


BODY = 512


def elf(path, body, tags=()):
    """A library of one segment, with these dynamic tags, and `body` at the address BODY."""
    dynamic = b"".join(struct.pack("<QQ", *tag) for tag in (*tags, (0, 0)))
    header = struct.pack("<4s3B9xHHI3QI6H", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    header += struct.pack("<II6Q", 1, 4, 0, 0, 0, BODY + len(body), 0, 0)
    header += struct.pack("<II6Q", 2, 4, 176, 176, 0, len(dynamic), 0, 0)
    path.write_bytes((header + dynamic).ljust(BODY, b"\0") + body)
    return str(path)


DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_VERNEED = 4, 5, 6, 10, 0x6FFFFFFE
ROWS = 10_000


def test_version_lists_that_all_share_one_tail(tmp_path):
    body = struct.pack("<4I", 0, 0, 0, 16) * ROWS + bytes(16)
    path = elf(tmp_path / "lib.so", body, [(DT_STRTAB, BODY), (DT_SYMTAB, BODY), (DT_VERNEED, BODY)])
    with pytest.raises(BinaryError, match="repeat each other"):
        read_symbols(path)


def test_symbols_that_all_share_one_huge_name(tmp_path):
    rows, name = struct.pack("<IBxH16x", 0, 0x10, 1) * ROWS, b"a" * 100_000 + b"\0"
    tags = [(DT_HASH, BODY), (DT_SYMTAB, BODY + 8), (DT_STRTAB, BODY + 8 + len(rows)), (DT_STRSZ, len(name))]
    with pytest.raises(BinaryError, match="repeat each other"):
        read_symbols(elf(tmp_path / "lib.so", struct.pack("<II", 0, ROWS) + rows + name, tags))


def test_fatbins_that_each_start_inside_the_one_before(tmp_path):
    """Every walk fails only at the last entry."""
    entry = struct.pack("<H2xIQ48x", 2, 80, 0)
    body = b"".join(
        struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 80 * left - 16) + entry for left in range(ROWS, 0, -1)
    )
    with pytest.raises(BinaryError, match="repeat each other"):
        read_gpu_code(elf(tmp_path / "lib.so", body))
