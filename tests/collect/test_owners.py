import pytest

from gpu_checkup.collect.libraries.owners import Records
from gpu_checkup.model.binary import Binary
from gpu_checkup.model.library import Owner


@pytest.mark.parametrize("name", ["cublas64_12.dll", "CUBLAS64_12.DLL"])
def test_a_wheel_owns_its_dll_in_either_case(tmp_path, name):
    library = tmp_path / "nvidia" / "cublas" / "bin" / name
    library.parent.mkdir(parents=True)
    library.write_bytes(b"MZ")
    metadata = tmp_path / "nvidia_cublas_cu12-12.8.4.1.dist-info"
    metadata.mkdir()
    (metadata / "RECORD").write_text(f"nvidia/cublas/bin/{name},sha256=x,2\n")

    found = Records().provenance(Binary(str(library), "pe", "x86_64"), "cublas")

    assert (found.owner, found.version) == (Owner("wheel", "nvidia-cublas-cu12"), "12.8.4.1")
