"""Writing bundles, and reading those of strangers."""

import errno
import json
import os
import random
import zipfile

import pytest

from gpu_checkup.bundle.compare import compare
from gpu_checkup.bundle.read import is_bundle, open_bundle, read_bundle
from gpu_checkup.bundle.reply import reply
from gpu_checkup.bundle.write import bundle_files, check_destination, write_bundle
from gpu_checkup.cli.report_view import print_report
from gpu_checkup.errors import InputError
from tests.bundle.bundles import FORMAT_1, USER, members, zipped
from tests.support.machines import recorded


def test_format_1_opens_for_good():
    """Never make this file again: it stands for the bundles that users have already sent."""
    assert json.loads(zipfile.ZipFile(FORMAT_1).read("manifest.json"))["format"] == 1
    finding = open_bundle(FORMAT_1).findings[0]
    assert (finding.id, finding.fixes[0].verified) == ("library-mix", True)


def test_what_is_shown_is_what_is_written(tmp_path):
    files = bundle_files(recorded("stub"), USER)
    check_destination(tmp_path / "b.zip")
    write_bundle(files, tmp_path / "b.zip")
    assert members(tmp_path / "b.zip") == files
    assert os.listdir(tmp_path) == ["b.zip"]
    assert ["manifest.json", *json.loads(files["manifest.json"])["files"]] == list(files)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_failed_write_leaves_the_old_file(tmp_path, monkeypatch, code):
    def fail(_):
        raise OSError(code, os.strerror(code))

    (tmp_path / "b.zip").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match=os.strerror(code)):
        write_bundle(members(), tmp_path / "b.zip")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.zip", "old")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("no/b.zip", "does not exist"), (".", "folder"), ("pipe", "ordinary"), ("x" * 300, "too long")],
)
def test_bad_destination(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=cause):
        check_destination(tmp_path / name)


def with_member(name, content):
    return lambda path: zipped(path, {**members(), name: content})


def encrypted(path):
    content = bytearray(FORMAT_1.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(content)


def understated(path):
    """A member that unpacks to far more than the directory says."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", b" " * 2**25)
        archive.getinfo("manifest.json").file_size = 100


BAD = {
    "no such file": lambda path: None,
    "empty": lambda path: path.touch(),
    "a folder": os.mkdir,
    "not an ordinary file": os.mkfifo,
    "not a zip": lambda path: path.write_text("Traceback"),
    "cut short": lambda path: path.write_bytes(FORMAT_1.read_bytes()[:-300]),
    "damaged": understated,
    "encrypted": encrypted,
    "no manifest": lambda path: zipped(path, {"a.txt": ""}),
    "not a GPU Checkup bundle": with_member("manifest.json", '{"manifest_version": 3}'),
    "newer format": with_member("manifest.json", '{"product": "gpu-checkup", "format": 2, "files": 0}'),
    "facts.json is missing": lambda path: zipped(path, {"manifest.json": members()["manifest.json"]}),
    "too large": with_member("facts.json", b" " * 2**25),
    "nested too deeply": with_member("facts.json", '{"x":' + "[" * 100_000),
    "not valid": with_member("facts.json", '{"system": {"os": "\\u001b"}}'),
    "unusual compression": lambda path: zipped(path, members(), zipfile.ZIP_BZIP2),
    "several bundles": lambda path: zipped(path, {"a/manifest.json": "", "b/manifest.json": ""}),
    "number larger": with_member("facts.json", f'{{"system": {{"os": "linux", "wsl": {10**400}}}}}'),
    "no check records": with_member("facts.json", '{"system": {"os": "linux"}, "command": {"words": []}}'),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_file_gets_its_cause(tmp_path, cause):
    BAD[cause](tmp_path / "b.zip")
    is_bundle(tmp_path / "b.zip")
    with pytest.raises(InputError, match=f"b.zip: .*{cause}"):
        open_bundle(tmp_path / "b.zip")


def test_is_bundle():
    assert (is_bundle(FORMAT_1), is_bundle(__file__), is_bundle("absent")) == (True, False, False)


def test_zipped_again_with_new_fields_and_a_false_report(tmp_path):
    files = members()
    for name in ("manifest.json", "facts.json"):
        files[name] = json.dumps({**json.loads(files[name]), "from_the_future": [1]})
    files["report.json"] = '{"verdict": "ready"}'
    path = zipped(tmp_path / "b.zip", {"../outside": "", **{f"b/{name}": files[name] for name in files}})
    assert open_bundle(path) == open_bundle(FORMAT_1)
    assert os.listdir(tmp_path) == ["b.zip"]


def test_damaged_bytes(tmp_path):
    chance, whole = random.Random(0), FORMAT_1.read_bytes()
    for _ in range(300):
        content = bytearray(whole)
        content[chance.choice([chance.randrange(200), -chance.randrange(1, 400)])] = chance.randrange(256)
        (tmp_path / "b.zip").write_bytes(content)
        try:
            assert read_bundle(tmp_path / "b.zip") == read_bundle(FORMAT_1)
        except InputError:
            continue


def absurd(value, chance):
    if isinstance(value, dict):
        return {key: absurd(each, chance) for key, each in value.items()}
    if isinstance(value, list):
        return [] if chance.random() < 0.02 else [absurd(each, chance) for each in value]
    if type(value) is int and chance.random() < 0.2:
        return chance.choice([-1, 0, 2**63])
    if isinstance(value, str) and not value.replace("-", "").isalpha() and chance.random() < 0.1:
        return chance.choice(["", "sm_", "9" * 5000, "\x00\x1b[2J", "²", "../.."])
    return value


@pytest.mark.parametrize("seed", range(40))
def test_absurd_values_open_or_are_refused(tmp_path, capsys, seed):
    files = members()
    files["facts.json"] = json.dumps(absurd(json.loads(files["facts.json"]), random.Random(seed)))
    try:
        report = open_bundle(zipped(tmp_path / "b.zip", files))
    except InputError:
        return
    print_report(report, True)
    compare(report, open_bundle(FORMAT_1))
    assert "\x1b" not in capsys.readouterr().out + reply(report)
