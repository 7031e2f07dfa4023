"""Secrets and names are hidden by their kind, however they are labelled, quoted, coloured and nested."""

import html
import json
import random
import re
import string
from urllib.parse import quote

import msgspec
import pytest
from msgspec import inspect

from gpu_checkup.bundle.redact import redact
from gpu_checkup.bundle.redaction.identity import Identity
from gpu_checkup.bundle.write import bundle_files
from gpu_checkup.model.experiment import Experiment, Setting
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Change
from gpu_checkup.model.gpu import GpuProcess
from gpu_checkup.model.pasted import Pasted
from gpu_checkup.model.program import Program
from gpu_checkup.model.results import Retest, Run
from gpu_checkup.model.speed import Design, Rival, Speed
from gpu_checkup.model.target import Command
from gpu_checkup.model.use import GpuHistory, GpuUse
from tests.bundle.test_redact import ANN, hidden
from tests.support.machines import changed, healthy

X = "wombat7stew"


@pytest.mark.parametrize(
    "text",
    [
        "{'api_key': ['@']}",
        r"{\"password\": \"@\"}",
        "\x1b[1mapi_key\x1b[0m: \x1b[32m@\x1b[0m",
        "\x1b[32mhf_abcdefghijklmnop@\x1b[0m",
        "│ api_key │ @ │",
        "  api_key ..... @",
        "Server=db;Uid=sa;Pwd=@;",
        "aws configure set aws_secret_access_key @",
        "https://api.telegram.org/bot1234567890:@/sendMessage",
        "Max retries exceeded with url: /bot1234567890:@/sendMessage",
        "https://discord.com/api/webhooks/112233445566/@",
        "https://hooks.slack.com/services/T0000AAAA/B0000BBBB/@",
        "https://open.feishu.cn/open-apis/bot/v2/hook/@",
        "machine example.org login me password @",
        "mysql -u root -p@",
        "Incorrect API key provided: @.",
        "数据库密码：@",  # noqa: RUF001
        "mail @\x00163.com",
        "/home/students/@/env/bin/python",
        "/home/physics/@/.local/lib/python3.12",
        "/gpfs/lab/@/miniconda3/envs/x",
        "C:\\Users\\ann\\OneDrive - @ Ltd\\Desktop",
        "wandb: Currently logged in as: @. Use `wandb login --relogin` to force relogin",
        "wandb: Currently logged in as: somebody (@) to https://api.wandb.ai.",
        "View run at https://wandb.ai/@/tests/runs/1",
        "\x1b[35m/home/\x1b[0m\x1b[95m@\x1b[0m",
        "  host      : @",
        "[c10d] The client socket has failed to connect to [@]:29500 (errno: 111)",
        "torchrun --rdzv_endpoint=@:29400 train.py",
        "Dec 10 09:07:56 @ sshd[24417]: Connection closed",
        "Failed password for invalid user @ from 10.0.0.1 port 22",
        "authentication failure; rhost=@.example.nl ",
        "Failed to resolve '@' ([Errno -2] Name or service not known)",
        "connection from node-7.@.ac.uk at noon",
        "Resolved @.corp.microsoft.com to /default-rack",
        "'git': {'remote': 'https://github.com/@/thesis.git'}",
        "|    0   N/A  N/A      4242      C   ./@/train      5000MiB |",
    ],
)
def test_hidden(text):
    assert X not in hidden(text.replace("@", X).replace("\0", "@"))


@pytest.mark.parametrize(
    "text",
    [
        "tiktoken          0.7.0\ngoogle-auth       2.29.0\nSecretStorage     3.3.3\nPyJWT==2.8.0",
        "The HF_TOKEN environment variable is not set. An api_key is required",
        "max_new_tokens=512, pad_token_id=2, key_dtype=bfloat16, use_auth_token=None, pin_memory=True",
        "KeyError: 'model.layers.0.self_attn'\nMissing key(s): ['attn.key', 'attn.value', 'norm']",
        "    if not token:\n        raise ValueError(message)",
        'File "/opt/env/site-packages/mmengine/hooks/checkpoint_hook.py", line 3, in forward_pass',
        "self.block1.net, model.layers.0.net, down_blocks.0.ff.net, a.b.com_port",
        "encoder.layers.0.ff.net transformer.h.3.attn.local",
        "See https://github.com/pytorch/pytorch/issues/1 and us.download.nvidia.com",
        "PWD=/srv/app /var/cache/uv/archive-v0/Xk3jdLq9aB2cD4eF6gH1x/lib/python3.12",
        "pip install --user torch; host: x86_64-linux-gnu; /opt/apps/anaconda3/bin",
        "https://github.com/pytorch/pytorch/commit/0a1b2c3d4e5f60718293a4b5c6d7e8f901234567/",
    ],
)
def test_ordinary_output_stays(text):
    assert hidden(text) == text


def test_only_widespread_programs_keep_their_names():
    names = ["/home/bob/merger/venv/bin/python3", "/usr/lib/xorg/Xorg", "./merger-model", "ray::Merger.fit"]
    gpu = changed(healthy().gpus[0], processes=tuple(GpuProcess(7, name, 1) for name in names))
    (gpu,) = redact(healthy(gpus=(gpu,)), ANN).gpus
    assert [each.name for each in gpu.processes] == ["python3", "Xorg", "NAME1", "NAME2"]


def with_variable(name, value):
    return changed(healthy(), system__variables={name: value})


def with_program(**fields):
    return healthy(program=Program(title="Forge", **fields))


def with_culprit(*setting):
    return healthy(experiments=(Experiment("command", "found", (Setting(*setting),)),))


@pytest.mark.parametrize(
    "facts",
    [
        with_variable("NCCL_COMM_ID", f"{X}:29500"),
        with_variable("NCCL_SOCKET_IFNAME", "enx0a1b2c3d4e5f"),
        with_variable("NCCL_NET_TOKEN", X),
        with_program(arguments=("--gradio-auth", f"me:{X}")),
        with_program(arguments=(f"--api-auth=me:{X}", "--ngrok", f"2aB3cD4eF5gH6iJ7kL8mN9oP0qR_{X}")),
        with_program(logged=Pasted(unrecognised=(f"Error: login failed, password={X}",))),
        with_culprit("variable", "DB_PASSWORD", X),
        with_culprit("entry", "PYTHONPATH", f"/home/{X}/lib", f"/home/{X}/rest"),
        healthy(
            command=Command(("a",), 0, "", gpu_use=GpuUse(9, (GpuHistory(0, 1, others=(f"./{X}", "")),)))
        ),
        healthy(speeds=(Speed(0, Design(1, 1, 1, 1), rivals=(Rival(GpuProcess(7, X, 1), 50),)),)),
    ],
)
def test_what_programs_experiments_and_neighbours_bring(facts):
    assert re.search(private := f"{X}|0a1b2c3d4e5f", str(facts))
    assert not re.search(private, b"".join(bundle_files(facts, ANN).values()).decode())


def test_a_label_may_be_a_key_or_a_variable():
    facts = healthy(
        runs=(Run("torch", notes={"hub_token": "abc"}),),
        retests=(Retest("test-failed", (Change("DB_PASSWORD", "xyz"),), True),),
    )
    facts = redact(facts, ANN)
    assert (facts.runs[0].notes["hub_token"], facts.retests[0].changes[0].value) == ("SECRET1", "SECRET2")


def test_words_of_the_users_choice():
    identity = Identity(words=("Blue Falcon", "ai", "linux"))
    text = "/srv/blue_falcon/AI/train.py BlueFalconNet Blue%20Falcon"
    assert hidden(text, identity) == "/srv/NAME1/NAME3/train.py NAME1Net NAME1"
    assert redact(healthy(), identity).system.os == "linux"


def filled(kind, text):
    """A value of that type with the text in every string. A type that redaction cannot enter fails."""
    match kind:
        case inspect.StrType():
            return text
        case inspect.StructType():
            return kind.cls(**{field.name: filled(field.type, text) for field in kind.fields})
        case inspect.NamedTupleType():
            return kind.cls(*(filled(field.type, text) for field in kind.fields))
        case inspect.UnionType():
            return filled(
                min(kind.types, key=lambda each: "Unknown'" in str(each) or "None" in str(each)[:5]), text
            )
        case inspect.VarTupleType() | inspect.ListType() | inspect.FrozenSetType():
            return (filled(kind.item_type, text),)
        case inspect.TupleType():
            return tuple(filled(each, text) for each in kind.item_types)
        case inspect.DictType():
            return {filled(kind.key_type, text): filled(kind.value_type, text)}
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            return 1
        case inspect.NoneType():
            return None
    raise AssertionError(f"redaction does not look inside {kind}")


def test_every_field_of_the_facts_is_redacted():
    facts = filled(inspect.type_info(Facts), f"/home/annabel/x password={X}")
    assert msgspec.json.encode(facts).count(b"annabel") > 80
    public = msgspec.json.encode(redact(facts, ANN))
    assert b"annabel" not in public
    assert X.encode() not in public


ENDINGS = [
    "token",
    "secret",
    "password",
    "passwd",
    "pwd",
    "api key",
    "access key",
    "key",
    "credentials",
    "auth",
]
STYLES = [
    "_".join,
    "-".join,
    ".".join,
    lambda words: "_".join(words).upper(),
    lambda words: words[0] + "".join(map(str.title, words[1:])),
]
LAYOUTS = [
    *("L=V", "L: V", "L = 'V'", '"L": "V"', "'L': ['V']", "'L': {'value': 'V'}", '"L": [\n  "a",\n  "V"\n]'),
    *("L => V", "L ........ V", "│ L │ V │", "| L   | V |", "L\tV", "L      V", "L V", "--L V", "--L=V"),
    *("<L>V</L>", "L:\n  value: V", "L:\n- V", "('L', 'V')", "L: str = 'V'", "L=SecretStr('V')", "L=b'V'"),
    *('{"name": "L", "value": "V"}', "a=1;L=V;b=2", 'export L="V"', "env['L'] = 'V'", "**L**: `V`"),
]
NESTINGS = [
    json.dumps,
    repr,
    html.escape,
    lambda text: quote(text, safe=""),
    lambda text: repr(text.encode()),
]


def planted_line(chance):
    """A line, and the secret in it."""
    prefix = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8)))
    label = chance.choice(STYLES)([prefix, *chance.choice(ENDINGS).split()])
    letters = chance.choice([string.ascii_lowercase + string.digits, string.ascii_letters, string.hexdigits])
    secret = "".join(chance.choices(letters, k=chance.randint(10, 22)))

    def coloured(text):
        code = chance.choice(["1", "32", "1;36", "38;5;208"])
        return f"\x1b[{code}m{text}\x1b[0m" if chance.random() < 0.4 else text

    parts = {"L": coloured(label), "V": coloured(secret)}
    line = "".join(parts.get(letter, letter) for letter in chance.choice(LAYOUTS))
    for nest in chance.choices(NESTINGS, k=chance.randint(0, 3)):
        line = nest(f"\n{line}\n")
    return line, secret


@pytest.mark.parametrize("seed", range(8))
def test_no_planted_secret_reaches_a_bundle(seed):
    chance = random.Random(seed)
    planted = [planted_line(chance) for _ in range(80)]
    output = "\n".join(line for line, _ in planted)
    files = bundle_files(healthy(command=Command(("python", "train.py"), 1, output)), ANN)
    everything = b"".join(files.values()).decode()
    assert [line for line, secret in planted if secret in everything] == []
