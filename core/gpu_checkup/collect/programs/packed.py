"""The names of the files inside a one-file program made by PyInstaller, which unpacks them as it starts."""

import os
import struct
from contextlib import suppress

from gpu_checkup.compat.libraries import file_name

_COOKIE = struct.Struct("!8sIIII64s")  # its mark, the archive's length, and the contents' place and length
_MARK = b"MEI\014\013\012\013\016"
_ENTRY = struct.Struct("!IIIIBc")  # its own length comes first, and the name follows
_SEARCHED = 2**18  # a signature or ELF's section headers may follow the archive
_LONGEST_CONTENTS = 2**22


def packed_names(path: str) -> tuple[str, ...]:
    with suppress(OSError, ValueError, struct.error), open(path, "rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _SEARCHED))
        tail = file.read()
        at = tail.rindex(_MARK)
        _, length, place, size, _, _ = _COOKIE.unpack_from(tail, at)
        file.seek(start + at + _COOKIE.size - length + place)
        contents, names, at = file.read(min(size, _LONGEST_CONTENTS)), [], 0
        while at < len(contents) and (step := _ENTRY.unpack_from(contents, at)[0]) > _ENTRY.size:
            name = contents[at + _ENTRY.size : at + step].rstrip(b"\0").decode(errors="replace")
            names.append(file_name(name))
            at += step
        return tuple(names)
    return ()
