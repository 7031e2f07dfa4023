"""`run --find-cause`, on real processes."""

import os
import resource
import signal
import sys
import textwrap
import zipfile

import pytest

from tests.run.sessions import Session, under_run
from tests.support.product import after_pasting, report, run

slow = pytest.mark.slow
USES_DRIVER = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"


@pytest.fixture
def find_cause(tmp_path, standin, bare_python):
    """Runs that script, which also notes each of its runs."""

    def find(source, *options, python=bare_python, inside=(), **variables):
        note = f"import os, sys\nwith open({str(tmp_path / 'runs')!r}, 'a') as runs: runs.write('x')\n"
        (tmp_path / "program.py").write_text(note + textwrap.dedent(source))
        words = ["--find-cause", *options, "--", python, "program.py"]
        settings = standin(libraries=False, **variables)
        result = report("run", *words, variables=settings, cwd=tmp_path, inside=inside)
        result.runs = len((tmp_path / "runs").read_text())
        return result

    return find


def proven_fix(result, cause="bad-setting"):
    finding = result["findings"][0]
    assert (finding["id"], finding["confidence"], result.exit_status) == (cause, "proven", 1)
    assert finding["fixes"][0]["verified"]
    assert result.problems == [cause]
    return finding["fixes"][0]


def evidence(result):
    return " ".join(result["findings"][0]["evidence"])


def test_variable_that_nothing_names(find_cause):
    result = find_cause("sys.exit('QXZ' in os.environ)", QXZ="1")
    assert "QXZ" in result["findings"][0]["title"]
    assert after_pasting(proven_fix(result)["commands"], {"QXZ": "1"})["QXZ"] is None
    assert result.runs <= 12


@slow
def test_command_is_repeated_only_when_asked(tmp_path, standin):
    result = report("run", "--", "sh", "-c", "echo >>runs; exit 1", variables=standin(), cwd=tmp_path)
    assert (tmp_path / "runs").read_text() == "\n"
    assert "--find-cause" in result["findings"][0]["fixes"][0]["note"]


@slow
def test_command_that_works_is_not_repeated(find_cause):
    result = find_cause("")
    assert (result.runs, result["facts"]["experiments"]) == (1, [])
    assert "at most 40" in result.stderr


@slow
def test_secret_value_stays_out_of_the_report_and_the_bundle(find_cause, tmp_path):
    source = "if value := os.environ.get('SERVICE'): sys.exit(f'Error: cannot use {value}')"
    result = find_cause(source, "--bundle", "b.zip", SERVICE="correct horse battery")
    assert proven_fix(result)["commands"] == ["unset SERVICE"]
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        assert not any(b"horse" in bundle.read(name) for name in bundle.namelist())
    assert "horse" not in str(dict(result))
    assert report("open", tmp_path / "b.zip").problems == ["bad-setting"]


@slow
def test_one_option_among_several(find_cause):
    source = "if '--no_such' in os.environ.get('XLA_FLAGS', ''): sys.exit('F0000 Unknown: --no_such')"
    result = find_cause(source, XLA_FLAGS="--xla_a=1 --no_such --xla_b")
    assert proven_fix(result)["changes"] == [{"variable": "XLA_FLAGS", "value": "--xla_a=1 --xla_b"}]


@slow
def test_one_folder_of_a_search_path(find_cause, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uname").symlink_to("/bin/false")
    result = find_cause("sys.exit(bool(os.system('uname')))", PATH=f"{tmp_path}/bin:/usr/bin:/bin")
    assert proven_fix(result)["changes"] == [{"variable": "PATH", "value": "/usr/bin:/bin"}]


@slow
def test_variable_and_soft_limit_together(find_cause):
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[1] > 600
    source = "files = [open(__file__) for _ in range(500)]; assert 'NCCL_ODD' not in os.environ"
    result = find_cause(source, inside=["bash", "-c", 'ulimit -S -n 200; exec "$@"', "bash"], NCCL_ODD="1")
    first, second = proven_fix(result)["commands"]
    assert (first, second.split()[:3]) == ("unset NCCL_ODD", ["ulimit", "-S", "-n"])


@slow
def test_damaged_cache(find_cause, tmp_path):
    cache = tmp_path / "home/.triton/cache"
    cache.mkdir(parents=True)
    (cache / "kernel").write_text("damaged")
    source = (
        "sys.exit(len(os.listdir(os.environ.get('TRITON_CACHE_DIR', os.path.expanduser('~/.triton/cache')))))"
    )
    assert str(cache) in proven_fix(find_cause(source, HOME=tmp_path / "home"))["summary"]
    assert (cache / "kernel").read_text() == "damaged"


@slow
def test_variable_that_asks_for_a_library_that_is_missing(find_cause):
    source = "import ctypes\nif 'PLATFORMS' in os.environ: ctypes.CDLL('libtpu.so')"
    assert proven_fix(find_cause(source, PLATFORMS="tpu"))["commands"] == ["unset PLATFORMS"]


@slow
def test_working_folder(find_cause, tmp_path):
    (tmp_path / "settings.ini").touch()
    assert str(tmp_path) in proven_fix(find_cause("sys.exit(os.path.exists('settings.ini'))"))["summary"]


@slow
def test_package_in_the_user_site(find_cause, tmp_path):
    site = tmp_path / f"home/.local/lib/python3.{sys.version_info.minor}/site-packages"
    site.mkdir(parents=True)
    (site / "old_plugin.py").write_text("raise RuntimeError('odd')")
    source = "try:\n    import old_plugin\nexcept ImportError:\n    pass"
    result = find_cause(source, python=sys._base_executable, HOME=tmp_path / "home", PYTHONNOUSERSITE=None)
    assert proven_fix(result)["commands"] == ["export PYTHONNOUSERSITE=1"]


@slow
def test_other_gpu(find_cause):
    source = f"{USES_DRIVER}; sys.exit(os.environ.get('CUDA_VISIBLE_DEVICES') != '1')"
    result = find_cause(source, gpus="A,8.9,8192,7000;B,8.9,8192,7000")
    assert proven_fix(result)["commands"] == ["export CUDA_VISIBLE_DEVICES=1"]


@slow
def test_file_that_hides_a_package(find_cause, tmp_path, environment):
    environment.add("plotting", "1.0", {"plotting/__init__.py": "def draw(): pass"})
    (tmp_path / "plotting.py").touch()
    (tmp_path / "helper.py").touch()
    result = find_cause("import helper, plotting; plotting.draw()", python=environment.python)
    assert str(tmp_path / "plotting.py") in proven_fix(result, "module-shadowed")["summary"]


@slow
@pytest.mark.parametrize(
    "source",
    [
        f"if 'MODE' in os.environ: {USES_DRIVER}; sys.exit('RuntimeError: odd')",
        "sys.exit('Error: odd') if 'MODE' in os.environ else print('Falling back to the CPU')",
        "sys.exit('Error: odd') if 'MODE' in os.environ else print('1 skipped')",
    ],
    ids=["no driver", "says so", "skipped"],
)
def test_leaving_the_gpu_is_no_pass(find_cause, source):
    result = find_cause(source, MODE="fast")
    assert "bad-setting" not in result.problems
    assert "had left the GPU" in evidence(result)


@slow
def test_always_failing_command_lists_what_was_ruled_out(find_cause):
    result = find_cause("sys.exit('Error: always')")
    assert (result["verdict"], result.problems) == ("incomplete", [])
    assert "Ruled out by experiment" in evidence(result) and "the working folder" in evidence(result)
    assert result.runs <= 5


@slow
def test_flaky_command_blames_nothing(find_cause, tmp_path):
    result = find_cause(f"sys.exit(os.path.getsize({str(tmp_path / 'runs')!r}) % 2)")
    assert result.problems == []
    assert "does not fail the same way" in evidence(result)


@slow
def test_it_runs_no_more_often_than_was_said(find_cause):
    result = find_cause("sys.exit('QXZ' in os.environ)", "--most-runs", "3", QXZ="1")
    assert (result.runs, result.problems) == (4, [])
    assert "cut short" in evidence(result)


@slow
def test_long_job_is_stopped_once_it_is_past_the_failure(find_cause):
    source = "import time; sys.exit('Error: NCCL_ODD') if 'NCCL_ODD' in os.environ else time.sleep(600)"
    finding = find_cause(source, "--timeout", "8", "--most-runs", "3", NCCL_ODD="1").finding("bad-setting")
    assert (finding["confidence"], finding["fixes"][0]["verified"]) == ("likely", False)


@slow
def test_ctrl_c_ends_the_search_with_a_report(tmp_path, wait_until):
    # In short sleeps: a trap waits for the one that was just starting, which missed the signal.
    waiting = "trap 'touch saved; exit' INT; touch again; for n in $(seq 1000); do sleep 0.1; done"
    script = f"if [ -e ran ]; then {waiting}; fi; touch ran; exit 1"
    session = Session(under_run(["sh", "-c", script], "--find-cause"), tmp_path, terminal=True)
    session.expect(b"Run 1")
    wait_until((tmp_path / "again").exists)
    os.killpg(session.process.pid, signal.SIGINT)
    assert session.end() == 3
    assert (tmp_path / "saved").exists() and b"cut short" in session.output


@pytest.mark.parametrize("value", ["0", "-1", "many"])
@slow
def test_wrong_number_of_runs(value):
    assert run("run", "--most-runs", value, "--", "true").returncode == 2
