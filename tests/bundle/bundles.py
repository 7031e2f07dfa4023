"""Facts and bundles for these tests."""

import zipfile
from pathlib import Path

from gpu_checkup.bundle.redaction.identity import Identity
from gpu_checkup.bundle.write import bundle_files, write_bundle
from gpu_checkup.model.strings import map_strings
from tests.diagnose.cases import gpu_and_driver, packages
from tests.support.machines import RECORDED, recorded

FORMAT_1 = Path(__file__).with_name("format-1.zip")
USER = Identity(("user",), ("host",), ("/home/user",))  # as in the recorded facts
MACHINES = {
    **{path.stem: recorded(path.stem) for path in sorted(RECORDED.glob("*.json"))},
    **{name: case[1] for name, case in (gpu_and_driver.FAULTS | packages.FAULTS).items()},
}


def moved(facts, home):
    """The same machine, with its user's files and whatever is under /opt in another home folder."""
    return map_strings(facts, lambda _, text: text.replace("/home/user", home).replace("/opt/", f"{home}/"))


def saved(path, facts, identity=USER):
    write_bundle(bundle_files(facts, identity), path)
    return path


def members(path=FORMAT_1):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path
