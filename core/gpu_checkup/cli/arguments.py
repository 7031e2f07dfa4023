"""The command line's grammar. Each command is a module of that name in `commands`."""

import argparse
import math
import os
from typing import Any, NoReturn

from gpu_checkup import __version__
from gpu_checkup.cli.help import Formatter, examples_for
from gpu_checkup.errors import InputError
from gpu_checkup.languages import SENDER, language_named
from gpu_checkup.words import _


class _Parser(argparse.ArgumentParser):
    commands: dict[str, argparse.ArgumentParser]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, formatter_class=Formatter, allow_abbrev=False)

    def format_help(self) -> str:
        return super().format_help() + examples_for(self.prog)

    def error(self, message: str) -> NoReturn:
        raise InputError(_("{mistake}. See '{command} --help'.", mistake=message, command=self.prog))


def _add_list(parser: argparse._ActionsContainer, flag: str, metavar: str, summary: str, **more: Any) -> None:
    """An option that may be given several times."""
    parser.add_argument(flag, metavar=metavar, action="append", default=[], help=summary, **more)


def _language(text: str) -> str:
    return text if text == SENDER else language_named(text)


def _add_language_option(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--lang",
        metavar="CODE",
        type=_language,
        default=default,
        help="en, es or zh_CN (both model-translated); with --reply, also 'sender'",
    )


def _add_sharing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--markdown", action="store_true", help="print a redacted report to paste into an issue"
    )
    _add_list(parser, "--redact", "WORD", "also hide that word in the bundle or the Markdown; repeatable")
    parser.add_argument(
        "--no-logs", action="store_true", help="keep only known error messages of the logs and the output"
    )


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(_("{text!r} is not a positive number of seconds", text=text))
    return seconds


def _seconds_or_none(text: str) -> float:
    return 0 if text == "0" else _seconds(text)


def _add_experiment_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--experiment-time",
        metavar="SECONDS",
        type=_seconds_or_none,
        help="for finding why a test fails, by repeating it; default: 60; 0 for none",
    )
    _add_list(parser, "--keep", "VARIABLE", "no experiment varies it; may hold *; repeatable")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 7 and int(text)):
        raise argparse.ArgumentTypeError(_("{text!r} is not a positive whole number", text=text))
    return int(text)


def _add_check_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python", metavar="PATH", help="that interpreter, or the environment in that folder"
    )
    _add_gate_options(parser)
    parser.add_argument(
        "--bundle", metavar="FILE", help="also write the diagnostic bundle; - for standard output"
    )
    _add_sharing_options(parser)
    parser.add_argument("--verbose", "-v", action="store_true", help="list every test and library")
    parser.add_argument(
        "--expect-gpus", metavar="N", type=_count, help="fail if CUDA sees fewer GPUs than that"
    )
    _add_list(parser, "--gemm", "MxNxK", "also test that matrix product")
    parser.add_argument("--timeout", metavar="SECONDS", type=_seconds, help="the deadline for each test")
    _add_experiment_options(parser)
    _add_pack_option(parser)


def _add_advise_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "packages",
        metavar="PACKAGE",
        nargs="+",
        help="such as torch, vllm, 'jax[cuda12]', torch==2.8.0 or ComfyUI",
    )
    parser.add_argument(
        "--python", metavar="PATH", help="install into that interpreter, or the environment in that folder"
    )
    parser.add_argument(
        "--installer", choices=("pip", "uv", "poetry", "conda"), help="write the commands for that installer"
    )
    _add_machine_options(parser)


def _add_preflight_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="+",
        help="a requirements, project or lock file, environment.yml, Dockerfile, wheel, project folder "
        "or environment",
    )
    _add_list(parser, "--extra", "NAME", "also install that extra or group; repeatable")
    _add_list(parser, "--build-arg", "NAME=VALUE", "as for docker build; repeatable")
    parser.add_argument(
        "--verbose", "-v", action="store_true", help="also list the packages without GPU code"
    )
    _add_gate_options(parser)
    _add_machine_options(parser)


def _add_gate_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore",
        metavar="ID",
        action="extend",
        type=_finding_ids,
        default=[],
        help="do not fail for that finding; repeatable",
    )
    parser.add_argument("--strict", action="store_true", help="fail for warnings too")


def _finding_ids(text: str) -> list[str]:
    from gpu_checkup.diagnose.gate import check_finding_id

    return [check_finding_id(each.strip()) for each in text.split(",")]


def _add_machine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--online", action="store_true", help="ask a resolver, for what the tables do not know"
    )
    other = parser.add_argument_group("another machine", "What is not given rules nothing out.")
    _add_list(other, "--gpu", "NAME", "a name or a compute capability, such as 'RTX 4060' or 8.9; repeatable")
    other.add_argument("--driver", metavar="VERSION", help="the NVIDIA driver, such as 580 or 572.61")
    other.add_argument("--os", choices=("linux", "windows"), type=str.lower, help="default: this computer's")
    other.add_argument("--arch", metavar="NAME", help="x86_64 or aarch64; default: what the GPU comes with")
    other.add_argument("--python-version", metavar="VERSION", help="such as 3.12, or 3.14t if free-threaded")


def _add_pack_option(parser: argparse.ArgumentParser) -> None:
    _add_list(parser, "--pack", "FILE", "also use that maintainer's pack; repeatable")


def _add_search_option(parser: argparse.ArgumentParser) -> None:
    _add_list(parser, "--in", "FOLDER", "also search that folder; repeatable", dest="folders")


def _add_target_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--app",
        metavar="PATH|NAME",
        help="a program's name, folder or launcher, or a native program or library",
    )
    parser.add_argument(
        "--quick", action="store_true", help="every fact and native test, without importing frameworks"
    )


def _add_repair_options(fix: argparse.ArgumentParser, undo: argparse.ArgumentParser) -> None:
    for parser in (fix, undo):
        parser.add_argument(
            "--python", metavar="PATH", help="that interpreter, or the environment in that folder"
        )
        parser.add_argument("--app", metavar="PATH|NAME", help="a program's name, folder or launcher")
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    _add_pack_option(fix)
    fix.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    fix.add_argument("--quick", action="store_true", help="judge without importing frameworks")
    fix.add_argument("--timeout", metavar="SECONDS", type=_seconds, help="the deadline for each test")
    instead = undo.add_mutually_exclusive_group()
    instead.add_argument(
        "--list", action="store_true", help="show what can be undone, and the space it takes"
    )
    instead.add_argument("--free", action="store_true", help="delete the kept copies instead")


def build_parser() -> _Parser:
    parser = _Parser(
        prog="gpu-checkup",
        description="Tells you why CUDA fails on this computer, and how to fix it. Without a command, opens "
        "the window; with only a bundle, opens that in it.",
        epilog="Exit status: 0 ready or only warnings, 1 broken, 2 wrong usage, 3 not enough could be "
        "tested.",
    )
    _add_language_option(parser, None)
    parser.add_argument("--version", action="version", version=f"gpu-checkup {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.add_argument("--json", action="store_true", help="print one JSON document")
        _add_language_option(subparser, argparse.SUPPRESS)
        return subparser

    check = command("check", "check this computer and the active Python")
    _add_check_options(check)
    _add_target_options(check)

    run = command("run", "run your command, and diagnose what it loaded and printed")
    _add_check_options(run)
    run.add_argument(
        "--passthrough",
        action="store_true",
        help="leave standard output and the exit status to the command; the report goes to standard error",
    )
    run.add_argument(
        "--find-cause", action="store_true", help="if it fails, run it again, many times, to find out why"
    )
    run.add_argument(
        "--most-runs", metavar="N", type=_count, help="how often --find-cause may repeat it; default: 40"
    )
    run.add_argument("words", metavar="-- COMMAND", nargs=argparse.REMAINDER)
    run.set_defaults(app=None, quick=True)

    speed = command("speed", "measure each GPU for a few seconds, and say what holds it back")
    _add_check_options(speed)
    speed.add_argument("--app", metavar="PATH|NAME", help="measure products through that program's cuBLAS")
    speed.set_defaults(quick=True)

    _add_repair_options(
        command("fix", "repair what a check finds, after trying it on a copy"),
        command("undo", "take back the last repair"),
    )

    apps = command("apps", "list the GPU programs on this computer, with a verdict from the files of each")
    _add_search_option(apps)
    _add_pack_option(apps)
    _add_search_option(command("envs", "list Python environments, with a verdict from the files of each"))
    command("pack", "validate a maintainer's pack, and run its examples").add_argument("file", metavar="FILE")

    _add_advise_options(command("advise", "say which builds to install"))
    _add_preflight_options(command("preflight", "say whether a project will work, before it is installed"))

    command("inspect", "describe one program or library").add_argument("file", metavar="FILE")

    explain = command("explain", "diagnose a pasted error, log or bug report")
    explain.add_argument("file", metavar="FILE", help="a text file or a screenshot, or - for standard input")
    explain.add_argument("--reply", action="store_true", help="print only a reply for the sender")
    explain.add_argument(
        "--here", action="store_true", help="add this computer's evidence, and run the text's matrix shapes"
    )
    _add_check_options(explain)
    _add_target_options(explain)

    opener = command("open", "diagnose a bundle again, with today's rules")
    opener.add_argument("bundle", metavar="BUNDLE")
    _add_pack_option(opener)
    _add_gate_options(opener)
    _add_sharing_options(opener)
    opener.add_argument("--reply", action="store_true", help="print only a reply for the sender")
    opener.add_argument("--verbose", "-v", action="store_true", help="list every test and library")

    diff = command("diff", "show what differs between two bundles, likely causes first")
    diff.add_argument("first", metavar="A")
    diff.add_argument("second", metavar="B")

    triage = command("triage", "count a folder of bundles and tickets by cause")
    triage.add_argument("folder", metavar="FOLDER")
    triage.add_argument("--csv", metavar="FILE", help="also write a row for each file")

    command("schema", "print the JSON Schema of a report")
    command("completion", "print a completion script for your shell").add_argument(
        "shell",
        metavar="SHELL",
        choices=("bash", "zsh", "fish", "powershell"),
        help="bash, zsh, fish or powershell",
    )
    parser.commands = dict(commands.choices)
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    parser, path = build_parser(), None
    start = 2 if arguments[:1] == ["--lang"] else int("".join(arguments[:1]).startswith("--lang="))
    rest = arguments[start:]
    if len(rest) == 1 and rest[0] not in parser.commands and _is_path(rest[0]):
        path, rest = _existing(rest[0]), []
    if not rest:
        return argparse.Namespace(
            command="window", bundle=path, lang=parser.parse_args(arguments[:start]).lang
        )
    parsed = parser.parse_args(arguments)
    if parsed.command is None:
        parser.error(_("no command was given"))
    if getattr(parsed, "reply", False) and parsed.markdown:
        parser.error(_("--reply and --markdown do not go together"))
    if parsed.lang == SENDER and not getattr(parsed, "reply", False):
        parser.error(_("--lang sender goes only with --reply"))
    return parsed


def _is_path(word: str) -> bool:
    """Anything else is taken for a mistyped command."""
    return not word.startswith("-") and (os.path.exists(word) or any(mark in word for mark in "./\\"))


def _existing(path: str) -> str:
    if not os.path.exists(path):
        raise InputError(_("{path} does not exist.", path=path))
    return path
