"""Which code may be run without asking, and when the user is warned first.

Starting a Python runs its `.pth` files, and testing a library runs its start-up code.
"""

import os
from collections.abc import Iterator, Mapping

from gpu_checkup.collect.files import absolute_path, matching
from gpu_checkup.collect.ownership import Exposure, first_exposure
from gpu_checkup.collect.python.environment import installed_frameworks, read_python
from gpu_checkup.collect.python.layout import active_interpreter, missing_base, read_layout
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.target import choose_interpreter
from gpu_checkup.settings import remembered_interpreters
from gpu_checkup.words import _

_RUN_AT_START = ("*.pth", "sitecustomize*", "usercustomize*")
_RUN_BY_ACTIVATION = ("etc/conda/activate.d", "etc/conda/activate.d/*", "conda-meta/state")


def earlier_choice(variables: Mapping[str, str]) -> str | None:
    """The Python that the window tests as it starts, in place of the active one. Never one merely found."""
    active = active_interpreter(variables) if variables.get("VIRTUAL_ENV") else None
    if active and not missing_base(active) and installed_frameworks(read_python(active, variables)):
        return None  # activated just now, so meant more than an old choice
    usable = (each for each in remembered_interpreters(variables) if os.path.isfile(each))
    return next((each for each in usable if not missing_base(each)), None)


def exposure_of(options: Options, variables: Mapping[str, str]) -> Exposure | None:
    """Where another user could have changed the code that this check would run."""
    return first_exposure(_code_of(options, variables))


def _code_of(options: Options, variables: Mapping[str, str]) -> Iterator[str]:
    if options.app is not None:
        from gpu_checkup.engine.programs import aimed

        options = aimed(options, variables)
    if program := options.program:
        yield from (*filter(None, [program.launcher]), *program.scripts, *program.library_folders)
    if python := program.python if program else choose_interpreter(options, variables):
        layout = read_layout(python, variables)
        yield from (layout.prefix, *matching(layout.prefix, "pyvenv.cfg"), python, *layout.site_folders)
        yield from matching(layout.prefix, *_RUN_BY_ACTIVATION)
        for folder in layout.site_folders:
            yield from matching(folder, *_RUN_AT_START)
    if options.app and os.path.exists(path := absolute_path(os.path.expanduser(options.app))):
        yield path


def warning_about(exposure: Exposure) -> str:
    if exposure.owner:
        fact = _("{path} belongs to another user, {owner}.", path=exposure.path, owner=exposure.owner)
    elif exposure.group:
        fact = _("Anyone in the group {group} can write to {path}.", path=exposure.path, group=exposure.group)
    else:
        fact = _("Every user of this computer can write to {path}.", path=exposure.path)
    return f"{fact} {_('Testing it runs the code that is there, with your rights.')}"
