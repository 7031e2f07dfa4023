import textwrap

import pytest

import gpu_checkup
from gpu_checkup.recipes.files.text import with_edits
from tests.support.index import Index


class Project:
    """Files in the working folder. "{torch}" stands for the address of PyTorch's indexes."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n").replace("{torch}", "https://download.pytorch.org/whl")
        path.write_text(text, encoding="utf-8")
        return name

    def judge(self, name, gpus="RTX 5070", driver="580", system="linux", **options):
        return gpu_checkup.preflight(name, gpus=gpus, driver=driver, system=system, **options)

    def apply(self, fix):
        assert fix.edits
        for name in {each.location.path for each in fix.edits}:
            path, edits = self.folder / name, [each for each in fix.edits if each.location.path == name]
            path.write_text(with_edits(path.read_text(encoding="utf-8"), edits), encoding="utf-8")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def index(project, monkeypatch):
    index = Index(project.folder / "index")
    for name, value in index.variables.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    yield index
    index.close()
