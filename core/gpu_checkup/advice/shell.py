"""Commands spelled for the user's shell, in which any text stays text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpu_checkup.model.system import Shell, System
from gpu_checkup.words import _

_PLAIN: dict[Shell, str] = {
    "bash": r"(?!=)[\w@+=:,./-]+",  # zsh, which reads these too, expands a leading =
    "fish": r"[\w@+=:,./-]+",
    "powershell": r"--?[A-Za-z][\w-]*|(?!-)[\w+=:./\\-]+",  # it splits -a.b and -a:b in two
    "cmd": r"[\w@+=:./\\-]+",
}
# PowerShell ends a string at a curly quote too.
_POWERSHELL_QUOTES = "['\u2018\u2019\u201a\u201b]"


def quote(word: str, shell: Shell) -> str:
    """The word as one argument of a program."""
    return word if re.fullmatch(_PLAIN[shell], word, re.ASCII) else _quoted(word, shell)


def terminal_name(system: System) -> str:
    """Where commands for this system are pasted, as in "Paste into …"."""
    name = {"powershell": "PowerShell", "cmd": _("Command Prompt")}.get(system.shell, _("a terminal"))
    if system.container:
        return _("{terminal} in the container", terminal=name)
    return _("{terminal} in WSL", terminal=name) if system.wsl else name


class Speller(NamedTuple):
    system: System
    # Text that the shell is asked for instead: the home folder (the group `home`), or else the login name.
    own: re.Pattern[str] | None = None

    def command(self, words: Sequence[str]) -> str:
        program, *arguments = words
        start = self._word(program, always="=" in program)  # as a first word, a=b is an assignment
        if self.system.shell == "powershell" and start != program:
            start = f"& {start}"
        return " ".join([start, *map(self._word, arguments)])

    def chain(self, commands: Sequence[Sequence[str]]) -> str:
        """One line, which ends at the first command that fails."""
        first, *rest = commands
        if not rest:
            return self.command(first)
        if self.system.shell == "powershell":  # the one that comes with Windows has no &&
            return f"{self.command(first)}; if ($?) {{ {self.chain(rest)} }}"
        return f"{self.command(first)} && {self.chain(rest)}"

    def set_variable(self, name: str, value: str | None) -> str:
        match self.system.shell:
            case "bash":
                name = quote(name, "bash")
                return f"unset {name}" if value is None else f"export {name}={self._word(value)}"
            case "fish":
                return self.command(["set", "-e", name] if value is None else ["set", "-gx", name, value])
            case "powershell":
                text = self._word(value or "", always=True)
                if not re.fullmatch(r"\w+", name, re.ASCII):
                    return f"Set-Item -LiteralPath {_quoted(f'Env:{name}', 'powershell')} {text}"
                return f"$env:{name} = {'$null' if value is None else text}"
            case "cmd":
                assignment = _one_line(f"{name}={value or ''}")
                if re.search('[%"]', assignment):
                    return "set " + re.sub(r'[%"^&|<>()]', r"^\g<0>", assignment)
                return f'set "{self._for_cmd(assignment)}"'

    def prepend(self, variable: str, folders: Sequence[str]) -> str:
        separator = ";" if self.system.os == "windows" else ":"
        match self.system.shell:
            case "bash":
                if self.system.os == "windows":  # Git Bash has its own spelling of folders
                    front = ":".join(f'"$(cygpath {self._word(folder)})"' for folder in folders)
                else:
                    front = self._word(":".join(folders))
                # An empty entry would stand for the current folder.
                return f'export {variable}={front}"${{{variable}:+:${variable}}}"'
            case "fish":
                return f"{self.command(['set', '-gx', variable, *folders])} ${variable}"
            case "powershell":
                front = self._word(separator.join(folders) + separator, always=True)
                return f"$env:{variable} = ({front} + $env:{variable}).TrimEnd('{separator}')"
            case "cmd":
                front = self._for_cmd(_one_line(";".join(folders)).replace('"', ""))
                return f'set "{variable}={front};%{variable}%"'

    def link(self, files: Sequence[str], folder: str) -> list[str]:
        if self.system.os != "windows":
            return [self.command(["ln", "-s", "--", *files, folder])]
        # A symbolic link needs an administrator there.
        copy = {"powershell": ["Copy-Item", "-LiteralPath"], "cmd": ["copy"]}.get(self.system.shell, ["cp"])
        return [self.command([*copy, file, folder]) for file in files]

    def python_string(self, path: str) -> str:
        match = self.own.match(path) if self.own else None
        return f"os.path.expanduser({'~' + path[match.end() :]!r})" if match and match["home"] else repr(path)

    def _word(self, word: str, always: bool = False) -> str:
        shell, windows = self.system.shell, self.system.os == "windows"
        # Git Bash has its own $HOME. cmd's escapes stand outside quotes, where a value's & is syntax.
        unsafe = (shell == "bash" and windows) or (shell == "cmd" and re.search('[%"]', word))
        if not self.own or not self.own.search(word) or unsafe:
            return _quoted(word, shell) if always else quote(word, shell)
        if shell == "cmd":
            return self._for_cmd(_quoted(word, shell))
        if shell == "powershell":
            home, login = ("USERPROFILE", "USERNAME") if windows else ("HOME", "USER")
            escaped = re.sub('[`$"\u201c-\u201e]', r"`\g<0>", word)
            return '"' + self.own.sub(lambda own: f"${{env:{home if own['home'] else login}}}", escaped) + '"'
        login, parts, position = '"$(id -un)"' if shell == "bash" else "(id -un)", [], 0
        for own in self.own.finditer(word):
            before, position = word[position : own.start()], own.end()
            parts += [before and quote(before, shell), '"$HOME"' if own["home"] else login]
        return "".join(parts) + (word[position:] and quote(word[position:], shell))

    def _for_cmd(self, quoted: str) -> str:
        if self.own is None:
            return quoted
        return self.own.sub(lambda own: "%USERPROFILE%" if own["home"] else "%USERNAME%", quoted)


def _quoted(word: str, shell: Shell) -> str:
    match shell:
        case "bash":
            return "'" + word.replace("'", "'\\''") + "'"
        case "fish":
            return "'" + re.sub(r"['\\]", r"\\\g<0>", word) + "'"
        case "powershell":
            return "'" + re.sub(_POWERSHELL_QUOTES, r"\g<0>\g<0>", word) + "'"
        case "cmd":
            return _quoted_for_cmd(word)


def _quoted_for_cmd(word: str) -> str:
    """Quotes do not protect % or " from cmd, so those stand outside them, behind a caret."""
    escapes = {"%": "^%", '"': '\\^"'}
    pieces = [piece for piece in re.split(r'([%"])', _one_line(word)) if piece] or [""]
    # The program reads backslashes before a quote in pairs.
    return "".join(
        escapes.get(piece) or '"' + piece + "\\" * (len(piece) - len(piece.rstrip("\\"))) + '"'
        for piece in pieces
    )


def _one_line(text: str) -> str:
    """cmd cannot quote a line break, and would run what follows it."""
    return re.sub(r"[\r\n]", " ", text)
