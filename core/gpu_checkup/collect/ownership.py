"""Whether someone other than the user could have put code into a file or folder."""

import os
import stat
import sys
from collections.abc import Iterable
from typing import NamedTuple

from gpu_checkup.collect.files import folders_from, real_path


class Exposure(NamedTuple):
    path: str
    owner: str | None = None  # another user who owns it
    group: str | None = None  # a group that can write to it; with neither, everyone can


def first_exposure(paths: Iterable[str]) -> Exposure | None:
    """Whoever controls a folder can replace what is in it, so the folders above each path count too."""
    given = dict.fromkeys(each for path in paths for each in (path, real_path(path)))
    above = dict.fromkeys(folder for path in given for folder in folders_from(path) if folder not in given)
    exposures = (_exposure(path, is_above=path in above) for path in (*given, *above))
    return next(filter(None, exposures), None)


if sys.platform == "win32":

    def _exposure(path: str, is_above: bool) -> Exposure | None:
        """Only the owner: any folder made at the root of a drive is writable for every account."""
        from gpu_checkup.collect.ownership_windows import foreign_owner

        owner = foreign_owner(path)
        return Exposure(path, owner) if owner else None

else:
    import grp
    import pwd

    def _exposure(path: str, is_above: bool) -> Exposure | None:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        if status.st_uid not in _trusted_users():
            return Exposure(path, owner=_user_name(status.st_uid))
        if is_above and status.st_mode & stat.S_ISVTX:  # as in /tmp: others can add, but not replace
            return None
        if status.st_mode & stat.S_IWOTH:
            return Exposure(path)
        if status.st_mode & stat.S_IWGRP and (group := _shared_group(status.st_gid)):
            return Exposure(path, group=group)
        return None

    def _trusted_users() -> set[int]:
        """Root can change anything anyway, and whoever typed `sudo` is the same person."""
        sudo = os.environ.get("SUDO_UID", "")
        return {0, os.geteuid(), *([int(sudo)] if sudo.isdecimal() else [])}

    def _user_name(uid: int) -> str:
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return str(uid)

    def _shared_group(gid: int) -> str | None:
        """Its name, if it holds anyone else. Many systems give each user a group of their own."""
        try:
            group = grp.getgrgid(gid)
        except KeyError:
            return str(gid)
        trusted = set(map(_user_name, _trusted_users()))
        members = set(group.gr_mem)
        if group.gr_name not in trusted:  # listing every account is slow on a cluster
            members |= {user.pw_name for user in pwd.getpwall() if user.pw_gid == gid}
        return group.gr_name if members - trusted else None
