"""What redaction hides, and what it must leave."""

import random
import string
import time
from urllib.parse import quote

import pytest

from gpu_checkup.bundle.redact import redact
from gpu_checkup.bundle.redaction.identity import Identity, local_identity
from gpu_checkup.bundle.write import bundle_files
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.model.gpu import GpuProcess
from gpu_checkup.model.pasted import Pasted
from gpu_checkup.model.results import Run
from gpu_checkup.model.strings import strings_in
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Command, Package
from tests.bundle.bundles import MACHINES, moved
from tests.support.machines import changed, failed, healthy, recorded

ANN = Identity(("ann",), ("lab-7",), ("/data/people/ann",))
MARY = Identity(("moneil",), ("DESKTOP-4F2K",), ("D:\\Users\\Mary O'Neil",))
AWKWARD_NAMES = ["cuda", "root", "lib", "torch", "a", "nvidia", "ubuntu", "cu13", "python3", "13", "wheel"]


def hidden(text, identity=ANN, system="linux"):
    facts = healthy(system=System(system), runs=(Run("torch", log=text),))
    once = redact(facts, identity)
    assert redact(once, identity) == once
    return once.runs[0].log


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/data/people/ann/a:/data/people/anne/b", "/home/USER/a:/data/people/anne/b"),
        ("/scratch/ann/x /opt/Ann/x", "/scratch/USER1/x /opt/USER2/x"),
        ("/home/bob/x, /home/cy/y and bob's.", "/home/USER2/x, /home/USER3/y and USER2's."),
        ("/mnt/c/Users/Jo Bloggs/x", "/mnt/c/Users/USER2/x"),
        ("file:///data/people/ann/x.whl", "file:///home/USER/x.whl"),
        ("%2Fhome%2Fj%C3%BCrgen%2Fx jürgen", "%2Fhome%2FUSER2%2Fx USER2"),
        ("\x1b[32mbob@big-box\x1b[0m on big-box", "USER2@HOST1 on HOST1"),
        ("LAB-7.physics.example.edu lab-70", "HOST1 lab-70"),
        (r"\\files-2\models", r"\\HOST1\models"),
        ("https://me:p@ss@pkgs.example.org/simple pkgs", "https://SECRET1@HOST1/simple pkgs"),
        ("https://me:p/ss@pkgs.example.org/simple", "https://SECRET1@HOST1/simple"),
        ("https://huggingface.co/m?sig=abc", "https://huggingface.co/m?SECRET1"),
        ('{"api_key": "two words"}', '{"api_key": "SECRET1"}'),
        ("HF_TOKEN=hunter22 then hunter22", "HF_TOKEN=SECRET1 then SECRET1"),
        ("    Serial Number        : 1652422006571", "    Serial Number        : SECRET1"),
        ("10.0.0.5, 192.168.1.20 and 13.1.0.3:443", "ADDRESS1, ADDRESS2 and ADDRESS3:443"),
        ("a4:bb:6d:01:02:03 [2001:db8::7]:80", "ADDRESS1 [ADDRESS2]:80"),
        (
            "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,GPU-8932f937",
            "GPU-00000000-0000-0000-0000-000000000001,GPU-00000000-0000-0000-0000-000000000001",
        ),
    ],
)
def test_hidden(text, expected):
    assert hidden(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"D:\Users\Mary O'Neil\v;d:\users\MARY O'NEIL\w", r"D:\Users\USER\v;d:\users\USER\w"),
        (r"D:\\Users\\Mary O'Neil\\v D:/Users/Mary O'Neil/v", r"D:\\Users\\USER\\v D:/Users/USER/v"),
        (r"D:\Users\MARYO'~1\v C:\Users\JOBLOG~1\v", r"D:\Users\USER\v C:\Users\USER2\v"),
        ("D%3A%5CUsers%5CMary%20O%27Neil%5Cv", "D%3A%5CUsers%5CUSER%5Cv"),
        (r"E:\MONEIL\v C:\Users\Public\v", r"E:\USER1\v C:\Users\Public\v"),
        (r"C:\Users\bob is not in D:\x", r"C:\Users\USER2 is not in D:\x"),
    ],
)
def test_hidden_on_windows(text, expected):
    assert hidden(text, MARY, "windows") == expected


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_versions_and_library_names_survive(name):
    text = """13.1.0.3 9.19.0.56 12.0.0.61 32.0.16.1047 580.178.04 0000:01:00.0 12:30:59 127.0.0.1
        nvidia-curand==10.4.0.35 libcurand.so.10.4.0.35 /opt/TensorRT-10.13.3.9/lib C:\\\\cudnn\\\\9.1.0.70
        nvidia-curand-cu12        10.3.9.90
        /usr/local/cuda/lib/libcuda.so.1 site-packages/torch/lib/libtorch_cuda.so nvidia/cu13/lib python3.12
        memcpy@GLIBC_2.14 cudnnCreate@libcudnn.so.9 ?warn@c10@@YAXXZ a@b c10::Error max_tokens=512
        _ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib cudnnGetConvolution2dForwardOutputDim
        msvcp140-263139962577ecda4cd9469ca360a746.dll https://download.pytorch.org/whl/cu128 a wheel"""
    identity = Identity((name,), (name,), (f"/home/{name}",))
    assert hidden(f"{text} /home/{name}/lib {name}@box", identity) == f"{text} /home/USER/lib USER1@HOST1"


def test_a_version_that_the_facts_record_survives_without_a_label():
    facts = changed(recorded("healthy"), runs=(Run("torch", log="got 10.4.0.35 from 10.4.0.36"),))
    assert redact(facts, ANN).runs[0].log == "got 10.4.0.35 from ADDRESS1"


def test_variables_off_the_allow_list_are_dropped():
    facts = healthy(system__variables={"NVIDIA_API_KEY": "x", "CUDA_HOME": "/usr/local/cuda"})
    assert redact(facts, ANN).system.variables == {"CUDA_HOME": "/usr/local/cuda"}


def test_local_identity(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/k9")
    monkeypatch.setenv("MY_SERVICE_TOKEN", "plain-looking")
    assert hidden("/srv/k9/x said plain-looking", local_identity()) == "/home/USER/x said SECRET1"


@pytest.mark.parametrize("home", ["/", "/usr/local", "/tmp", "C:\\"])
def test_a_home_that_is_no_ones_own_stays(home):
    assert hidden("/usr/local/cuda /tmp/x C:\\x", Identity(homes=(home,))) == "/usr/local/cuda /tmp/x C:\\x"


def test_file_name_that_is_not_utf8():
    assert b"caf\\udce9" in bundle_files(healthy(runs=(Run("torch", log="caf\udce9"),)), ANN)["logs.txt"]


def planted(seed):
    """An identity, lines that hold secrets, and those secrets."""
    chance, secrets = random.Random(seed), []

    def secret(value):
        secrets.append(value)
        return value

    def word(length=9, letters=string.ascii_lowercase):
        return secret("".join(chance.choices(letters, k=length)))

    def hexadecimal(*lengths, between="-"):
        return secret(between.join("".join(chance.choices("0123456789abcdef", k=n)) for n in lengths))

    user, host, other, surname = word(), word(), word(), word().title()
    mixed = string.ascii_letters + string.digits
    lines = [
        f"/home/{user}/x and /scratch/{user}/y by {user.upper()} on {host}",
        f"/home/{other}/x, then {other} alone",
        f"C:\\Users\\{word().title()} {surname}\\x, c:/users/{word().upper()}/x for {surname}",
        f"C:\\\\Users\\\\{word()}\\\\x /mnt/c/Users/{word()}/x C:\\Users\\{word(6).upper()}~1\\x",
        quote(f"/home/{word()}/x", safe=""),
        f"{word()}@{word()}:~$ mail {word()}@{word()}.example.org",
        f"git+https://{word()}:{word(12, mixed)}@{word()}.example.org/x.git?sig={word()}",
        f"hf_{word(34, mixed)} ghp_{word(36, mixed)} sk-{word(40, mixed)} {hexadecimal(40)}",
        f"DB_PASSWORD={word()} --api-key {word()} Authorization: Bearer {word(20, mixed)}",
        f"GPU-{hexadecimal(8, 4, 4, 4, 12)} {hexadecimal(*[2] * 6, between=':')}",
        f"inet6 fe80::{hexadecimal(4, 4, between=':')}",
        f"{secret(f'192.168.{chance.randrange(256)}.77')} {secret(f'10.{chance.randrange(256)}.200.9')}",
        f"printed {word(12)}",
    ]
    identity = Identity((user,), (host,), (f"/home/{user}",), (secrets[-1],))
    chance.shuffle(lines)
    return identity, lines, word(5), secrets


@pytest.mark.parametrize("seed", range(25))
def test_planted_secrets_reach_no_file(seed):
    identity, lines, password, secrets = planted(seed)
    facts = moved(recorded("mixed-cublas"), identity.homes[0])
    text = "\n".join(lines)
    facts = changed(
        facts,
        system__variables={**facts.system.variables, "XLA_FLAGS": lines[0], "OTHER": password},
        command=Command(("python", "--password", password, *lines), 1, text),
        runs=(*facts.runs, Run("torch", log=text, notes={lines[1]: lines[2]})),
        tests=(*facts.tests, failed("torch.other", text)),
        pasted=Pasted(unrecognised=tuple(lines), checked_here=True),
        python__packages={**facts.python.packages, lines[3]: Package(lines[4], requires=tuple(lines))},
        gpus=(changed(facts.gpus[0], processes=(GpuProcess(7, lines[5], 1),)),),
        kernel__log=tuple(lines),
    )
    for name, content in bundle_files(facts, identity).items():
        assert [each for each in secrets if each.lower().encode() in content.lower()] == [], name
    once = redact(facts, identity)
    assert redact(once, identity) == once


def outline(facts):
    report = diagnose(facts)
    return report.verdict, [
        (each.id, each.severity, each.confidence, [(fix.verified, len(fix.commands)) for fix in each.fixes])
        for each in report.findings
    ]


@pytest.mark.parametrize("machine", MACHINES)
def test_findings_do_not_change(machine):
    chance = random.Random(machine)
    # Users named after whatever the facts mention are the likeliest to do harm.
    words = {word for _, text in strings_in(MACHINES[machine]) for word in text.replace("/", " ").split()}
    mentioned = sorted(word for word in words if word.isalnum() and word != "stubs")
    for name in ["zoë.k", *chance.sample(AWKWARD_NAMES, 3), *chance.sample(mentioned, 4)]:
        home = chance.choice(["/home/", "/nfs/people/"]) + name
        facts = moved(MACHINES[machine], home)
        for identity in (Identity((name,), (name,), (home,)), Identity()):
            assert outline(redact(facts, identity)) == outline(facts), name


@pytest.mark.parametrize(
    "piece",
    [*"a-.\\/ @:1", "a@", "a.", "://", "://a:", "/Users/a ", "token=", "token ", "eyJ-", "1.1.1.1 ", "ab:"],
)
def test_time_is_linear(piece):
    def seconds(length):
        start = time.process_time()
        redact(healthy(runs=(Run("torch", log=piece * (length // len(piece))),)), ANN)
        return time.process_time() - start

    assert seconds(80_000) < 20 * seconds(10_000) + 0.1
