"""What is fuzzed. Each target gives a result or an InputError for any bytes, and makes its own seeds."""

import ast
import io
import json
import re
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

import msgspec

from gpu_checkup.binaries import read
from gpu_checkup.bundle.compare import compare
from gpu_checkup.bundle.overview import overview
from gpu_checkup.bundle.read import open_bundle
from gpu_checkup.bundle.reply import reply
from gpu_checkup.bundle.triage import to_csv, triage
from gpu_checkup.bundle.write import bundle_files
from gpu_checkup.cli.report_view import print_report
from gpu_checkup.collect.programs.inspection import inspect_file
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.engine.explain import explain_text
from gpu_checkup.errors import InputError
from gpu_checkup.explain.reading import read_stream
from tests.bundle.bundles import MACHINES, USER, members, saved, zipped
from tests.support.compilers import linux_library, linux_program, runpath, windows_library

_HEALTHY = diagnose(MACHINES["healthy"])


def binary(data, folder):
    path = folder / "libcublas.so.13"
    path.write_bytes(data)
    read._headers.cache_clear()  # its key is the size and time, which two inputs can share
    for reader in (read.read_gpu_code, read.read_symbols, inspect_file):
        with suppress(InputError):
            reader(str(path))


def fatbin(*entries):
    """A container of (kind, architecture) entries without code."""
    body = b"".join(struct.pack("<H2xIQ8xHHI32x", kind, 64, 0, 0, 8, number) for kind, number in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def binary_seeds(folder):
    code = ",".join(map(str, fatbin((2, 80), (2, 120), (1, 120)) + fatbin((2, 90))))
    source = """
        __attribute__((section("%s"))) const unsigned char code[] = {%s};
        int puts(const char *); int run(void) { return puts("libnvrtc.so.13") + puts("nvcuda.dll"); }
    """
    small = ("-s", "-Wl,-z,noseparate-code,-z,norelro")
    for style in ("gnu", "sysv"):
        options = (*small, f"-Wl,--hash-style={style},--default-symver", runpath("$ORIGIN"))
        yield linux_library(folder / "libcublas.so.13", source % (".nv_fatbin", code), *options).read_bytes()
    yield linux_program(folder / "app", "int main(void) {}", *small).read_bytes()
    yield windows_library(folder / "cublas64_13.dll", source % (".nv_fatb", code)).read_bytes()


def text(data, folder):
    with suppress(InputError):
        _show(explain_text(read_stream(io.BytesIO(data), "log")))


def text_seeds(folder):
    """Every message that the tests of `explain` quote."""
    for path in sorted(Path(__file__).parents[1].glob("explain/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) > 20:
                yield node.value.encode(errors="replace")
    yield "Das Modul für cublas64_12.dll fehlt\r\nerror 126\r\n".encode("utf-16")


_ODD_NUMBERS = (
    "0",
    "-1",
    "00",
    "1.",
    "²",
    "٣",
    "99999",
    "9" * 30,
    "9" * 5000,
    "1.2.3.4.5",
    "",
    "1e999",
    "N/A",
)


def mutate_text(data, random, others):
    """Mixes in lines of other reports, and spoils numbers, which is what the extractors convert."""
    lines = data.decode(errors="replace").split("\n")
    at = random.randrange(len(lines) + 1)
    lines[at:at] = random.choice(others).decode(errors="replace").split("\n")[: random.choice((0, 3, 40))]
    pieces = re.split(r"(\d+)", "\n".join(lines))
    for _ in range(random.randint(1, 6) if len(pieces) > 1 else 0):
        pieces[random.randrange(1, len(pieces), 2)] = random.choice(_ODD_NUMBERS)
    return "".join(pieces).encode()


def archive(data, folder):
    (folder / "bundle.zip").write_bytes(data)
    with suppress(InputError):
        open_bundle(folder / "bundle.zip")


def archive_seeds(folder):
    files = members(saved(folder / "seed.zip", MACHINES["stub"]))
    needed = {name: files[name] for name in ("manifest.json", "facts.json")}
    yield zipped(folder / "seed.zip", needed).read_bytes()
    yield zipped(folder / "seed.zip", {f"in/{name}": each for name, each in needed.items()}).read_bytes()


def facts(data, folder):
    """A bundle that opens must also survive everything that is done with an open one."""
    files = {"manifest.json": '{"product": "gpu-checkup", "format": 1}', "facts.json": data}
    try:
        report = open_bundle(zipped(folder / "bundle.zip", files, zipfile.ZIP_STORED))
    except InputError:
        return
    _show(report)
    overview(report.facts)
    reply(report)
    to_csv(triage(folder))
    compare(report, _HEALTHY)
    bundle_files(report.facts, USER)


def facts_seeds(folder):
    return map(msgspec.json.encode, MACHINES.values())


_ODD_VALUES = {
    str: (
        "",
        " ",
        ".",
        "/",
        "\\",
        "\0",
        "\n",
        "[/]",
        "²",
        "-1",
        "1.",
        "1.2.3.4.5",
        "9" * 5000,
        "sm_",
        "\x1b[2J",
    ),
    int: (0, -1, 1, 7, 999, 2**31, 2**63, -(2**63)),
    float: (0.0, -1.0, 1e308),
    bool: (True, False),
    list: ([],),
}


def mutate_facts(data, random):
    """Changes values and keeps their types, as changed bytes seldom get past the decoder."""
    document = json.loads(data)
    slots = list(_slots(document))
    for parent, key in random.sample(slots, min(len(slots), random.randint(1, 8))):
        value = parent[key]
        alike = [each[name] for each, name in slots if type(each[name]) is type(value)]
        choices = [random.choice(alike), random.choice(_ODD_VALUES.get(type(value), (None,)))]
        if isinstance(value, str | list):
            choices.append(random.choice((value[: len(value) // 2], value * 2)))
        if isinstance(value, dict | list):
            del choices[0]  # it could hold its new parent
        parent[key] = random.choice(choices)
    return json.dumps(document).encode()


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _slots(node[key])


def _show(report):
    json.dumps(msgspec.to_builtins(report))
    print_report(report, True)


TARGETS = {
    "binary": (binary, binary_seeds),
    "text": (text, text_seeds),
    "archive": (archive, archive_seeds),
    "facts": (facts, facts_seeds),
}
