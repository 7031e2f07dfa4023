"""The command that rewrites the tables, against made-up wheels on a local index."""

import functools
import http.server
import json
import re
import threading

import pytest

from tests.support.index import make_wheel

pytest.importorskip("unearth", reason='needs pip install -e ".[tables]"')
from maintenance.tables.__main__ import main


class Ranges(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted or "-3.0-" in self.path:  # that release cannot be read
            return super().do_GET()
        with open(self.translate_path(self.path), "rb") as file:
            data = file.read()
        part = data[int(wanted[1]) : int(wanted[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {wanted[1]}-{wanted[2]}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Ranges, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    (tmp_path / "wheels").mkdir()
    (tmp_path / "sources.toml").write_text(
        'also_kept = "torch"\n[distributions]\nkernels = { since = "2" }\n'
    )
    options = {
        "--index-url": f"http://127.0.0.1:{server.server_port}/",
        "--cache": tmp_path / "cache",
        "--sources": tmp_path / "sources.toml",
        "--resources": tmp_path,
    }
    yield lambda *words: main([*words, *(str(each) for pair in options.items() for each in pair)])
    server.shutdown()
    server.server_close()


def test_differences_are_reported_then_written_and_an_unread_row_stays_marked(run, tmp_path, capsys):
    for version in ("1.0", "2.0", "3.0"):
        make_wheel(tmp_path / "kernels", "kernels", version, requires=["torch==2.8.0", "rich", "sympy>=1"])
    table = tmp_path / "wheels" / "kernels.json"
    assert (run("--check"), table.exists()) == (1, False)
    assert (run(), run("--check")) == (0, 0)
    rows = {each["version"]: each.get("requires") for each in json.loads(table.read_text())["releases"]}
    assert rows == {"3.0": None, "2.0": ["torch==2.8.0"]}
    assert json.loads(table.read_text())["releases"][1]["bounds"] == ["sympy>=1"]
    assert "kernels-3.0-py3-none-any.whl: not read" in capsys.readouterr().err


def test_index_that_is_out_of_reach_changes_nothing(run, tmp_path):
    assert run() == 2
    assert list((tmp_path / "wheels").iterdir()) == []
