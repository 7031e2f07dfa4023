import os
import random
import shutil
import struct
import subprocess
import sys
from contextlib import suppress

import pytest

from gpu_checkup.binaries.file import BinaryError
from gpu_checkup.binaries.read import (
    read_binary,
    read_gpu_code,
    read_library_names,
    read_symbols,
    try_read_binary,
)
from tests.support.compilers import (
    MINGW,
    linux_library,
    linux_program,
    rpath,
    run_tool,
    runpath,
    windows_library,
    windows_program,
)
from tests.support.wheels import unpacked_wheel

READERS = (read_binary, read_gpu_code, read_library_names, read_symbols)


@pytest.fixture(scope="module")
def elf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elf")
    (folder / "versions").write_text("BASE_1 { global: versioned; };")
    base = linux_library(
        folder / "libbase.so.1",
        "void versioned(void) {} void plain(void) {}",
        f"-Wl,--version-script={folder}/versions",
    )
    source = """
        void versioned(void), plain(void), __attribute__((weak)) perhaps(void);
        const char *top(void) { versioned(); plain(); perhaps(); return "libcuda.so.1"; }
    """
    options = (base, runpath("$ORIGIN:/opt/lib"), "-Wl,--build-id=0xc0ffee11")
    return linux_library(folder / "renamed.dll", source, *options, soname="libtop.so.2")


@pytest.fixture(scope="module")
def pe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pe")
    (folder / "base.def").write_text("LIBRARY base.dll\nEXPORTS\nnamed\nnumbered @7 NONAME\n")
    run_tool(f"{MINGW}dlltool", "-d", folder / "base.def", "-l", folder / "base.a")
    (folder / "version.rc").write_text(
        '1 VERSIONINFO FILEVERSION 14,44,35211,2 { BLOCK "StringFileInfo" { BLOCK "040904b0" {'
        ' VALUE "ProductName", "Sample 1.2 Library" } } }'
    )
    run_tool(f"{MINGW}windres", folder / "version.rc", folder / "version.o")
    source = "void named(void), numbered(void); void top(void) { named(); numbered(); }"
    library = windows_library(folder / "top.dll", source, folder / "base.a", folder / "version.o")
    return library.rename(folder / "renamed.so")


@pytest.fixture(params=["elf", "pe"])
def either(request):
    return request.getfixturevalue(request.param)


def test_elf_headers(elf):
    binary = read_binary(str(elf))
    assert (binary.kind, binary.name, binary.is_program) == ("elf", "libtop.so.2", False)
    assert binary.needs == ("libbase.so.1", "libc.so.6")
    assert (binary.rpath, binary.runpath) == ((), ("$ORIGIN", "/opt/lib"))
    assert binary.build_id == "c0ffee11"


@pytest.mark.parametrize("option", ["-pie", "-no-pie"])
def test_elf_program(tmp_path, option):
    source = "int puts(const char *); int main(void) { return puts(0); }"
    program = str(linux_program(tmp_path / "program", source, option, rpath("/opt/lib")))
    binary = read_binary(program)
    assert (binary.is_program, binary.is_loadable, binary.rpath) == (True, False, ("/opt/lib",))
    assert "puts" in read_symbols(program).imports["libc.so.6"]


def test_elf_symbols(elf):
    symbols = read_symbols(str(elf))
    assert symbols.imports == {"libbase.so.1": ("versioned",)}
    assert symbols.unbound_imports == ("plain",)
    assert symbols.exports == {"top"}
    assert symbols.needed_versions["libbase.so.1"] == ("BASE_1",)
    assert "BASE_1" in read_symbols(str(elf.with_name("libbase.so.1"))).defined_versions


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize("count", [0, 300])
def test_every_symbol_is_counted(tmp_path, style, count):
    names = {f"f{number}" for number in range(count)}
    source = "void used(void); __attribute__((constructor)) static void start(void) { used(); }"
    source += "".join(f"void {name}(void) {{}}" for name in names)
    symbols = read_symbols(str(linux_library(tmp_path / "lib.so", source, f"-Wl,--hash-style={style}")))
    assert (symbols.exports, symbols.unbound_imports) == (names, ("used",))


def test_elf_needs_no_section_headers(elf, tmp_path):
    data = bytearray(elf.read_bytes())
    (section_headers,) = struct.unpack_from("<Q", data, 40)
    data[40:48], data[58:64] = bytes(8), bytes(6)
    stripped = tmp_path / "stripped"
    stripped.write_bytes(data[:section_headers])
    assert read_binary(str(stripped)).needs == read_binary(str(elf)).needs
    assert read_symbols(str(stripped)) == read_symbols(str(elf))
    assert read_library_names(str(stripped)) == ("libcuda.so.1",)


def test_pe_headers_and_symbols(pe):
    binary = read_binary(str(pe))
    assert (binary.kind, binary.machine, binary.name, binary.is_program) == ("pe", "x86_64", "top.dll", False)
    assert "base.dll" in binary.needs
    assert (binary.product, binary.file_version) == ("Sample 1.2 Library", "14.44.35211.2")
    symbols = read_symbols(str(pe))
    assert set(symbols.imports["base.dll"]) == {"named", "#7"}
    assert symbols.exports == {"top", "#1"}


def test_pe_program(tmp_path):
    binary = read_binary(str(windows_program(tmp_path / "program.exe")))
    assert (binary.is_program, binary.name, binary.product) == (True, None, None)


@pytest.mark.wheels
def test_real_nvrtc_dll():
    wheel = unpacked_wheel("nvidia-cuda-nvrtc-cu12==12.9.86", "windows")
    path = str(wheel / "nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll")
    binary = read_binary(path)
    assert (binary.name, binary.product) == ("nvrtc64_120_0.dll", "NVIDIA CUDA 12.9.86 NVRTC Library")
    assert "nvrtcCompileProgram" in read_symbols(path).exports
    assert "nvrtc-builtins64_129.dll" in read_library_names(path)


def test_cache_keeps_the_path_asked_for_and_notices_changes(elf, pe, tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    shutil.copy(elf, file)
    link.symlink_to(file)
    assert [read_binary(str(path)).path for path in (file, link)] == [str(file), str(link)]
    shutil.copy(pe, file)
    assert read_binary(str(link)).kind == "pe"


def test_only_the_parser_of_that_format_is_imported(either):
    script = (
        "import sys; from gpu_checkup.binaries.read import read_binary; kind = read_binary(sys.argv[1]).kind;"
        "assert {'elftools', 'pefile'} & set(sys.modules) == {'elftools' if kind == 'elf' else 'pefile'}"
    )
    subprocess.run([sys.executable, "-c", script, either], check=True)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("INPUT(libcuda.so.1)"), "is not a Linux or Windows program"),
        (lambda path: path.write_text("MZ" + "\0" * 100), "has no PE header"),
        (lambda path: path.write_bytes(b"\x7fELF\2\1"), "is cut short"),
        pytest.param(
            lambda path: os.mkfifo(path),
            "is not a regular file",
            marks=pytest.mark.skipif(os.name == "nt", reason="Windows has no FIFOs"),
        ),
    ],
)
def test_unusable_files(tmp_path, reader, make, message):
    path = tmp_path / "file"
    make(path)
    with pytest.raises(BinaryError, match=message):
        reader(str(path))
    assert try_read_binary(str(path)) is None


def test_message_is_one_line_whatever_the_path():
    with pytest.raises(BinaryError) as error:
        read_binary("two\nlines\0")
    assert str(error.value).isprintable()


def test_cut_files_are_refused(either, tmp_path):
    data = either.read_bytes()
    for size in range(5, len(data) * 3 // 4, 97):
        path = tmp_path / str(size)
        path.write_bytes(data[:size])
        with pytest.raises(BinaryError, match="cut short"):
            read_binary(str(path))


def test_corrupt_files_raise_nothing_else(either, tmp_path):
    generator = random.Random(1)
    original = either.read_bytes()
    meaningful = [at for at, byte in enumerate(original) if byte]
    for attempt in range(150):
        data = bytearray(original)
        for at in generator.sample(meaningful[: generator.choice([100, 500, None])], 6):
            data[at : at + 4] = generator.choice([bytes(4), b"\xff" * 4, generator.randbytes(4)])
        path = tmp_path / str(attempt)
        path.write_bytes(data)
        for reader in READERS:
            with suppress(BinaryError):
                reader(str(path))
