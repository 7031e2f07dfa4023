"""Which library files a process has really loaded."""

from __future__ import annotations

import os
import sys


def mapped_libraries(pid: int | None = None) -> list[str]:
    """Those of that process or this one, by real path.

    Only files mapped as code, so that a library which was only read does not count.
    """
    if sys.platform == "win32":
        return windows_modules(pid or os.getpid())
    try:
        with open(f"/proc/{pid or 'self'}/maps", "rb") as maps:
            lines = maps.read().splitlines()
    except OSError:
        return []
    paths = {}
    for line in lines:
        fields = line.split(None, 5)
        if len(fields) == 6 and b"x" in fields[1] and fields[5].startswith(b"/"):
            paths[os.fsdecode(fields[5])] = True
    return list(paths)


if sys.platform == "win32":

    def windows_modules(pid: int) -> list[str]:
        import ctypes
        from ctypes import wintypes

        query_and_read = 0x0400 | 0x0010
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.OpenProcess.argtypes = [wintypes.DWORD, wintypes.BOOL, wintypes.DWORD]
        kernel32.OpenProcess.restype = wintypes.HANDLE
        kernel32.CloseHandle.argtypes = [wintypes.HANDLE]
        list_modules, name_of = kernel32.K32EnumProcessModules, kernel32.K32GetModuleFileNameExW
        list_modules.argtypes = [wintypes.HANDLE, wintypes.LPVOID, wintypes.DWORD, wintypes.LPDWORD]
        name_of.argtypes = [wintypes.HANDLE, wintypes.HMODULE, wintypes.LPWSTR, wintypes.DWORD]
        process = kernel32.OpenProcess(query_and_read, False, pid)
        if not process:
            return []
        try:
            modules, needed = (wintypes.HMODULE * 4096)(), wintypes.DWORD()
            if not list_modules(process, modules, ctypes.sizeof(modules), ctypes.byref(needed)):
                return []
            name = ctypes.create_unicode_buffer(4096)
            count = needed.value // ctypes.sizeof(wintypes.HMODULE)
            return [name.value for module in modules[:count] if name_of(process, module, name, len(name))]
        finally:
            kernel32.CloseHandle(process)
