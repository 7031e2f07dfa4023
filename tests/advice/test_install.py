from msgspec.structs import replace

from gpu_checkup.advice.wheels import advise
from gpu_checkup.collect.python.environment import read_python
from gpu_checkup.collect.python.packages import with_pins
from gpu_checkup.model.actions import SourceBuild
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Package, PythonEnvironment
from tests.support.fixes import install_fix

LINUX, WINDOWS = System("linux"), System("windows", shell="powershell")
VENV = PythonEnvironment("/v/bin/python", "/v", packages={"x": Package("1.0")})


def commands(system, environment, *requirements, **options):
    return list(install_fix("Install", system, environment, requirements, **options).commands)


def test_a_described_machine_gets_plain_commands():
    assert commands(LINUX, None, "x") == ["python -m pip install x"]
    assert commands(LINUX, None, "x", installer="uv") == ["uv pip install x"]
    assert commands(LINUX, None, "x", installer="poetry") == ["poetry add x"]
    assert commands(LINUX, None, remove=["x"]) == ["python -m pip uninstall -y x"]


def test_embedded_python_without_pip():
    embedded = PythonEnvironment(r"D:\Comfy UI\python.exe", r"D:\Comfy UI", "embedded", has_pip=False)
    assert commands(WINDOWS, embedded, "x")[1:] == [
        r"& 'D:\Comfy UI\python.exe' -s get-pip.py",
        r"& 'D:\Comfy UI\python.exe' -s -m pip install x",
    ]


def test_uv_stands_in_for_a_missing_pip():
    system = replace(LINUX, tools={"uv": "/bin/uv"})
    assert commands(system, replace(VENV, has_pip=False), "y") == ["uv pip install --python /v/bin/python y"]


def test_pipx():
    tool = PythonEnvironment(r"C:\pipx\venvs\tool\Scripts\python.exe", r"C:\pipx\venvs\tool", "pipx")
    assert commands(WINDOWS, tool, "x") == ["pipx runpip tool install x"]


def test_conda_forgets_its_own_copy_first():
    conda = replace(VENV, kind="conda", installer="conda", packages={"torch": Package("2.5.1", "conda")})
    assert commands(LINUX, conda, "torch==2.5.1") == [
        "/v/bin/python -m pip download -d gpu-wheels torch==2.5.1"
        " && conda remove --prefix /v -y --force pytorch"
        " && /v/bin/python -m pip uninstall -y torch"
        " && /v/bin/python -m pip install -f gpu-wheels torch==2.5.1"
    ]


def test_an_externally_managed_python_is_left_alone():
    system_python = PythonEnvironment("/usr/bin/python3", "/usr", "system", externally_managed=True)
    assert commands(LINUX, system_python, "x", remove=["y"], reinstall=True) == [
        "/usr/bin/python3 -m venv gpu-env",
        "gpu-env/bin/python -m pip install x",
    ]


def test_a_project_is_warned_of_what_its_lock_brings_back():
    packages = {"whisper": Package("1", requires=("x>=1",)), "x": Package("1.0")}
    project = replace(VENV, installer="uv", project="/p", packages=packages)
    fix = install_fix("Install", LINUX, project, ["y"], remove=["x"])
    assert not any("uv remove" in command for command in fix.commands)
    assert "whisper depends on x" in fix.note


def test_powershell_stops_at_the_first_failure():
    (line,) = commands(WINDOWS, None, "y", remove=["x"])
    assert line == (
        "python -m pip download -d gpu-wheels y; if ($?) { python -m pip uninstall -y x;"
        " if ($?) { python -m pip install -f gpu-wheels y } }"
    )


def test_pins_in_the_environment_are_respected():
    packages = {
        "torch": Package("2.6.0", requires=('nvidia-cudnn-cu12==9.1.0.70; platform_system == "Linux"',)),
        "xformers": Package("0.0.29", requires=("torch==2.6.0",)),
        "vllm": Package("0.8.5", requires=("torch==2.6.0",)),
        "torchmetrics": Package("1.9", requires=("torch>=2",)),
    }
    environment, pip = replace(VENV, packages=packages), "/v/bin/python -m pip install"
    assert commands(LINUX, environment, "torch==2.8.0") == [f"{pip} torch==2.8.0 xformers 'vllm>=0.8.5'"]
    assert commands(LINUX, environment, "nvidia-cudnn-cu12") == [f"{pip} nvidia-cudnn-cu12==9.1.0.70"]
    assert "9.1.0.70" not in commands(WINDOWS, environment, "nvidia-cudnn-cu12")[0]


def test_any_packages_pins_are_respected(environment):
    for name, needs in (
        ("opencv", "numpy<2.6,>=2"),
        ("scipy", "numpy>=1.23,!=1.24.0,>1.20"),
        ("mine", "numpy (>=2.1)"),
    ):
        folder = environment.site / f"{name}-4.12.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nRequires-Dist: {needs}\nRequires-Dist: rich>1\n")
    (folder / "direct_url.json").touch()
    python = with_pins(replace(read_python(str(environment.python), {}), has_pip=True))
    assert commands(LINUX, python, "numpy<2.5")[0].endswith("install 'numpy>=2.1,<2.5'")
    fix = install_fix("", LINUX, python, ["numpy<2"])
    assert fix.commands[0].endswith("install 'numpy>=1.23,<2,!=1.24.0' 'opencv>=4.0'")
    assert fix.note == "mine requires numpy>=2.1, and may stop working."


def test_the_build_is_one_that_the_pins_allow():
    pinned = replace(VENV, packages={"whisperx": Package("3.4", requires=("torch<2.9",))})
    advice = advise("torch", Machine(((8, 9),), "580.95", "linux"), LINUX, pinned)
    assert "torch==2.8." in advice.options[0].commands[0]


def test_only_programs_that_are_there_are_named():
    here = replace(LINUX, variables={"PATH": "/bin"})
    made_by_uv = replace(VENV, installer="uv")
    assert commands(here, made_by_uv, "y") == ["/v/bin/python -m pip install y"]
    off_path = replace(
        here, tools={"uv": "/h/.local/bin/uv", "mamba": "/bin/mamba", "python3": "/bin/python3"}
    )
    assert commands(off_path, made_by_uv, "y") == ["/h/.local/bin/uv pip install --python /v/bin/python y"]
    assert commands(off_path, None, "y") == ["python3 -m pip install y"]
    conda = replace(VENV, installer="conda", packages={"x": Package("1.0", "conda")})
    assert commands(off_path, conda, remove=["x"])[0].startswith("mamba remove")
    assert commands(here, conda, remove=["x"]) == ["/v/bin/python -m pip uninstall -y x"]
    assert "Install it first" in install_fix("", here, None, ["y"]).note
    assert "pyproject.toml" in install_fix("", here, replace(made_by_uv, project="/p"), ["y"]).note


def test_build_flags_take_each_installers_form():
    build = SourceBuild((("cmake.args", "-DGGML_CUDA=on"),))
    for installer in ("uv", "poetry"):
        (line,) = commands(LINUX, replace(VENV, installer=installer, project="/p"), "x", build=build)
        assert "pip install" in line.partition("--no-cache-dir -C cmake.args=-DGGML_CUDA=on")[0]
        assert "uninstall" not in line
