"""How to start Wine on Linux, for the build and for the tests."""

import functools
import shutil
import subprocess


@functools.cache
def fixed_addresses() -> tuple[str, ...]:
    """The words to put before `wine`; none where they are refused, as by Docker's default profile.

    Debian's Wine has no preloader to reserve Windows' shared page, at 0x7ffe0000. Now and then the kernel
    puts a new process's heap there. That process dies, and CreateProcess gives error 1359.
    """
    if not (setarch := shutil.which("setarch")):
        return ()
    words = (setarch, "--addr-no-randomize")
    return () if subprocess.run([*words, "true"], capture_output=True).returncode else words
