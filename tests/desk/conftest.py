from typing import NamedTuple

import pytest

from gpu_checkup.cli import main
from gpu_checkup.words import set_language


class Printed(NamedTuple):
    status: int
    raw: bytes
    errors: str

    @property
    def text(self):
        return self.raw.decode()


@pytest.fixture
def command(capsysbinary, tmp_path, monkeypatch):
    """The command line, in this process and an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as end:  # --help
            status = end.code
        printed = capsysbinary.readouterr()
        return Printed(status, printed.out, printed.err.decode())

    yield run
    set_language("en")


@pytest.fixture
def ticket(tmp_path):
    def write(text):
        (tmp_path / "ticket.txt").write_text(text, encoding="utf-8")
        return tmp_path / "ticket.txt"

    return write
