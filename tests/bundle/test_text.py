"""Fixes work for the sender, and a stranger's text stays text."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from gpu_checkup.bundle.read import open_bundle
from gpu_checkup.bundle.redaction.identity import Identity
from gpu_checkup.bundle.reply import reply
from gpu_checkup.bundle.senders_fixes import for_sender
from gpu_checkup.bundle.summary import markdown_summary
from gpu_checkup.bundle.triage import to_csv, triage
from gpu_checkup.bundle.write import bundle_files
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.model.actions import Run, SetVariable, Snippet
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.strings import map_strings
from gpu_checkup.model.system import System
from tests.bundle.bundles import MACHINES, USER, moved, saved
from tests.support.machines import changed, healthy, recorded
from tests.support.product import after_pasting
from tests.support.wine import windows_path, wine

MARKUP = "<img src=x> [a](b) ![c](d) **e** ``` `f` @team #12 <script>\n# g\n```\n<b>"
SHELLS = {"bash": ["bash"], "fish": ["fish", "--no-config"], "powershell": ["pwsh", "-NoProfile", "-File"]}


def usable(fix, system):
    finding = Finding("test-failed", "error", "likely", "", "", fixes=(fix,))
    report = for_sender(changed(diagnose(healthy(system=system)), findings=(finding,)))
    assert for_sender(report) == report
    return report.findings[0].fixes[0]


def test_reply_does_for_the_sender_what_the_live_fix_does(tmp_path):
    home = "/nfs/o'neil$x"
    facts = moved(recorded("mixed-cublas"), home)
    answer = reply(open_bundle(saved(tmp_path / "b.zip", facts, Identity(("o'neil$x",), (), (home,)))))
    (block,) = [token.content for token in MarkdownIt().parse(answer) if token.type == "fence"]
    assert "neil" not in answer
    (change,) = diagnose(facts).findings[0].fixes[0].changes
    assert after_pasting([block], {"HOME": home})["LD_PRELOAD"] == change.value


@pytest.mark.parametrize("shell", SHELLS)
def test_home_comes_back_in_a_real_shell(tmp_path, shell):
    if not shutil.which(SHELLS[shell][0]):
        pytest.skip(f"needs {shell}")
    system, home = System("linux", shell=shell), tmp_path / "a b'$c"
    home.mkdir()
    (home / "python").symlink_to(sys.executable)
    values = ["/home/USER/x", "/it's $a `b` \\:/home/USER/y z:/home/USER"]
    show = "import json, os, sys; print(json.dumps([os.environ['V'], *sys.argv[1:]]))"
    actions = (SetVariable("V", values[1]), Run(("/home/USER/python", "-c", show, *values)))
    fix = usable(Fix("", actions=actions), system)
    (tmp_path / "s.ps1").write_text("\n".join(fix.commands))
    output = subprocess.check_output(
        [*SHELLS[shell], tmp_path / "s.ps1"], env={**os.environ, "HOME": str(home)}
    )
    assert json.loads(output) == [each.replace("/home/USER", str(home)) for each in (values[1], *values)]
    assert fix.note is None


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        (
            "powershell",
            ('$env:PATH = "C:\\it\'s `$x;${env:USERPROFILE}\\b"', '& "${env:USERPROFILE}\\python.exe" -V'),
        ),
        ("cmd", ('set "PATH=C:\\it\'s $x;%USERPROFILE%\\b"', '"%USERPROFILE%\\python.exe" -V')),
    ],
)
def test_windows_spelling(shell, expected):
    system = System("windows", shell=shell)
    setting = SetVariable("PATH", "C:\\it's $x;C:\\Users\\USER\\b")
    fix = Fix("", actions=(setting, Run(("C:\\Users\\USER\\python.exe", "-V"))))
    assert usable(fix, system).commands == expected


@pytest.mark.wine
def test_home_comes_back_in_cmd(tmp_path):
    system = System("windows", shell="cmd")
    fix = usable(Fix("", actions=(SetVariable("V", "C:\\a b;C:\\Users\\USER\\x"),)), system)
    (tmp_path / "s.bat").write_text("\n".join(['@set "USERPROFILE=C:\\Jo & Al"', *fix.commands, "set V"]))
    assert "V=C:\\a b;C:\\Jo & Al\\x" in wine().run("cmd", "/c", windows_path(tmp_path / "s.bat")).stdout


def test_line_for_a_script():
    folder = "C:\\Users\\USER\\dlls"
    fix = Fix("", actions=(Snippet("import os; os.add_dll_directory({path})", folder),), place="script")
    assert usable(fix, System("windows", shell="powershell")).commands == (
        r"import os; os.add_dll_directory(os.path.expanduser('~\\dlls'))",
    )


def test_what_cannot_come_back_is_explained_before_the_command(tmp_path):
    answer = reply(open_bundle(saved(tmp_path / "b.zip", moved(recorded("mixed-cublas"), "/home/colleague"))))
    assert answer.index("replace USER2 with the user name") < answer.index("export LD_PRELOAD=/home/USER2/")


def test_reply_without_a_fault_asks_for_the_failing_command():
    assert "gpu-checkup run --bundle" in reply(diagnose(recorded("healthy")))


def test_summary_redacts():
    summary = markdown_summary(diagnose(moved(recorded("mixed-cublas"), "/home/annabel")))
    assert "library-mix" in summary
    assert "annabel" not in summary


def tags_in(html):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(html)
    return tags


def test_markup_stays_text():
    facts = moved(recorded("mixed-cublas"), "/x/<i>[a](b)```")
    facts = changed(facts, system__description=MARKUP, gpus=(changed(facts.gpus[0], name=MARKUP),))
    files = bundle_files(facts, USER)
    assert not tags_in(files["report.html"].decode()) & {"img", "script", "i", "a", "link", "src", "href"}
    for markdown in (files["summary.md"].decode(), reply(diagnose(facts))):
        assert tags_in(MarkdownIt().render(markdown)) <= {"h3", "p", "strong", "ul", "li", "pre", "code"}


@pytest.mark.parametrize("machine", MACHINES)
def test_no_fact_becomes_shell_syntax(machine):
    """Each field in turn gains a command; wherever a fix repeats it, it is inside single quotes."""
    facts, extra = MACHINES[machine], ";echo planted"
    fields = set()
    map_strings(facts, lambda field, text: fields.add(field) or text)
    for chosen in fields - {"os", "shell", "kind", "status", "installer", "module_flavour", "reason"}:
        hostile = map_strings(facts, lambda field, text, chosen=chosen: text + extra * (field == chosen))
        try:
            findings = for_sender(diagnose(hostile)).findings
        except (KeyError, ValueError):  # opening such a bundle is refused
            continue
        for command in (each for finding in findings for fix in finding.fixes for each in fix.commands):
            assert ";echo" not in "".join(command.split("'")[::2]), chosen


def test_csv_holds_no_formula(tmp_path):
    gpu = changed(healthy().gpus[0], name="=1+1;@x\n+y")
    saved(tmp_path / "-a.zip", healthy(gpus=(gpu,), driver__version="\t+1"))
    (tmp_path / "=b.zip").touch()
    text = to_csv(triage(tmp_path))
    assert text.startswith("\ufefffile,")
    good, bad = csv.DictReader(io.StringIO(text[1:]))
    assert (good["file"], good["gpu"], good["driver"]) == ("'-a.zip", "'=1+1;'@x +y", "'+1")
    assert (bad["file"], bad["verdict"]) == ("'=b.zip", "unreadable")
