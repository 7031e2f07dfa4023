"""Made-up wheels, and a package index that serves them on this computer."""

import hashlib
import http.server
import json
import os
import re
import stat
import threading
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit


def make_wheel(folder, name, version, files=None, requires=(), scripts=()):
    """`files` maps a path under site-packages to its text, or to a file to copy."""
    stem = f"{name.replace('-', '_')}-{version}"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    contents = {
        **(files or {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if scripts:
        contents[f"{stem}.dist-info/entry_points.txt"] = "\n".join(["[console_scripts]", *scripts, ""])
    contents = {
        path: each.read_bytes() if isinstance(each, Path) else each.encode()
        for path, each in contents.items()
    }
    record = "".join(f"{path},,{len(data)}\n" for path, data in contents.items())
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in contents.items():
            archive.writestr(member, data)
        archive.writestr(f"{stem}.dist-info/RECORD", f"{record}{stem}.dist-info/RECORD,,\n")
    return path


class Index:
    """Each subfolder of `folder` is one index: `pypi`, `cu126`. `cut` ends downloads half way."""

    def __init__(self, folder):
        self.folder, self.cut, self.requests = Path(folder), False, []
        self.before_download = lambda: None
        index = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                index._answer(self)

            def do_HEAD(self):
                self.send_error(405)

            def log_message(self, *arguments):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # clients are killed in mid-request
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def variables(self):
        """A user whose mirror this is, and who has no other source."""
        return {
            **{name: None for name in os.environ if name.startswith(("PIP_", "UV_"))},
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{self.url}/pypi",
            "PIP_RETRIES": "0",
            "UV_NO_CONFIG": "1",
            "NO_PROXY": "127.0.0.1",
            "GPU_CHECKUP_TORCH_INDEX": self.url,
        }

    def _answer(self, request):
        index, name, *_ = [*unquote(urlsplit(request.path).path).strip("/").split("/"), ""]
        wheel = self.folder / index / name.removesuffix(".metadata")
        kind, is_download = "application/octet-stream", False
        if name.endswith(".metadata"):
            with zipfile.ZipFile(wheel) as archive:
                body = archive.read(
                    next(n for n in archive.namelist() if re.fullmatch(r"[^/]+-info/METADATA", n))
                )
        elif name.endswith((".whl", ".tar.gz")):
            self.before_download()
            body, is_download = wheel.read_bytes(), True
        elif wheels := sorted((self.folder / index).glob(f"{name.replace('-', '_')}-[0-9]*")):
            kind, body = "application/vnd.pypi.simple.v1+json", _listing(index, name, wheels)
        else:
            return request.send_error(404)
        request.send_response(200)
        request.send_header("Content-Type", kind)
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        return request.wfile.write(body[: len(body) // 2] if is_download and self.cut else body)


def _listing(index, name, wheels):
    files = [
        {
            "filename": each.name,
            "url": f"/{index}/{each.name}",
            "hashes": {"sha256": hashlib.sha256(each.read_bytes()).hexdigest()},
            "size": each.stat().st_size,
            "core-metadata": each.suffix == ".whl",
        }
        for each in wheels
    ]
    return json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()


def snapshot(folder, leave_out=()):
    """Every name, mode, link and byte under a folder. A large file must be the very same, unwritten since."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in leave_out]
        for path in (Path(parent, name) for name in (*folders, *files)):
            status = path.lstat()
            mode = status.st_mode
            if stat.S_ISREG(mode) and status.st_size > 8 * 2**20:
                content = status.st_ino, status.st_size, status.st_mtime_ns
            elif stat.S_ISREG(mode):
                content = hashlib.sha1(path.read_bytes()).hexdigest()
            else:
                content = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[str(path.relative_to(folder))] = (mode, content)
    return found
