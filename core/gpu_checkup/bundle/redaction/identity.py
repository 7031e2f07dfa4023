"""Who and where we are: what redaction cannot learn from the facts alone."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from gpu_checkup.bundle.redaction.credentials import is_secret_name

_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Identity:
    users: tuple[str, ...] = ()  # the login name first
    hosts: tuple[str, ...] = ()
    homes: tuple[str, ...] = ()  # spellings of the one folder that $HOME or %USERPROFILE% names
    secrets: tuple[str, ...] = ()  # a program may print these with nothing to mark them
    words: tuple[str, ...] = ()  # whatever else the user asks to hide


def local_identity() -> Identity:
    variable = os.environ.get
    home = os.path.expanduser("~")
    users = [*_login_names(), *map(variable, ("USER", "LOGNAME", "USERNAME", "SUDO_USER"))]
    hosts = [socket.gethostname(), *map(variable, ("HOSTNAME", "COMPUTERNAME", "USERDNSDOMAIN"))]
    secrets = (
        value
        for name, value in os.environ.items()
        if is_secret_name(name) and len(value) >= _SHORTEST_SECRET and not os.path.isabs(value)
    )
    homes = [home, os.path.realpath(home)] if os.path.isabs(home) else []
    return Identity(_distinct(users), _distinct(hosts), _distinct(homes), _distinct(secrets))


def _login_names() -> list[str | None]:
    if sys.platform == "win32":
        return [os.environ.get("USERNAME")]
    else:  # noqa: RET505  (mypy checks one platform's branch at a time)
        import pwd

        with contextlib.suppress(KeyError):  # a container may run under a number with no account
            account = pwd.getpwuid(os.geteuid())
            full_name = account.pw_gecos.partition(",")[0]
            return [account.pw_name, full_name if " " in full_name else None]
        return []


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))
