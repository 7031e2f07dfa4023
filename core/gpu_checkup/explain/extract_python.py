"""The Python environment that a text shows."""

from collections.abc import Iterator

from gpu_checkup.backports import re
from gpu_checkup.compat.builds import cuda_of_index
from gpu_checkup.compat.packages import known_distributions
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.versions import dotted
from gpu_checkup.explain.extract_statements import Statements, latest
from gpu_checkup.model.target import Package, PythonEnvironment, TorchBuild
from gpu_checkup.model.unknown import NOT_RECORDED

# Outside a listing, only these names are taken for packages.
_OTHERS = (
    "pytorch|jaxlib|faster-whisper|transformers|diffusers|accelerate|deepspeed|sglang|tensorrt|numpy|keras"
    r"|ultralytics|sageattention|unsloth|flashinfer(?:-python)?|paddlepaddle(?:-gpu)?"
    r"|nvidia-\w{2,30}(?:-\w+)?-cu1\d"
)
_KNOWN = "|".join((*known_distributions(), _OTHERS)).replace("*", r"(?:-?\w{1,4})?").replace("-", "[-_]")
_NOT_FROM_PYPI = re.compile(
    r"lib(?!rosa|clang|cst).*|cuda|cudnn|python|nvidia-(?:driver|utils|dkms|open|cont).*"
)
_ALIASES = {"pytorch": "torch"}
_NAME = r"[A-Za-z][\w.-]{0,80}+"
_VERSION = (
    r"\d{1,9}(?:\.\d{1,9}){1,4}(?:\.?(?:a|b|rc|dev|post)\d{1,12}){0,2}(?:\+\w{1,40}(?:\.\w{1,40}){0,4})?"
)
_PINNED = re.compile(
    rf"(?:\[pip3?\] | ?\+ | {{0,8}})({_NAME})(?:\[[\w,-]{{1,40}}\])? ?==? ?(\d[\w.+!]{{0,80}})(.*)"
)
_ROW = re.compile(rf"(?:\[conda\] | {{0,8}})({_NAME}) +(\d[\w.+!]{{0,80}})(?: +(\S+))?(?: +(\S+))?")
_CONDA_BUILD = re.compile(r"pypi_0|\w*h[\da-f]{7}\w*|py[\w.]*_\d+|(?:cuda|cpu)[\w.]*_\d+|\d{1,3}")
_LISTING_HEADING = re.compile(r"Package +Version\b|(?:# )?Name +Version +Build")
_IN_PROSE = re.compile(
    rf"(?i)(?<![\w/.-])({_KNOWN})(?:\.__version__| version)?(?: is)?(?:==|[ :=@-]{{1,3}})"
    rf"[v'\"(]?({_VERSION})(?!\.\d|\.x)"
)
_OWN_TORCH = re.compile(rf"(?i)torch {_VERSION} with CUDA \w{{1,8}} \(you have ({_VERSION})\)")  # xFormers's
_BARE_TORCH = re.compile(r"(?m)^['\"]?([12]\.\d\d?\.\d\+(?:cu\d{2,3}|cpu))['\"]?$")
_NOT_FOUND = re.compile(
    r"(?i)(?:distribution found for|the requirement|no version of)\s+"
    r"torch===?([\d.]{3,12}\+(?!cu)[\w.]{2,40}\w)"
)
_SATISFIED = re.compile(rf"(?m)already satisfied: ({_KNOWN})(?![\w-]).{{0,400}}? \(({_VERSION})\)$")
_INTERPRETER = re.compile(
    r'(?im)(?:^venv|python executable:|^command:) "?'
    r'((?:[a-z]:\\|/)[^"\n]{1,300}?python[\d.]{0,5}(?:exe)?)(?:"|$)'
)
_TORCHS_WORDS = re.compile(r"TORCH_USE_CUDA_DSA|RuntimeError: (?:CUDA|cuDNN) error|\btorch\.cuda\.")
_THROUGH_PACKAGE = re.compile(rf"(?:site|dist)-packages[/\\]{{1,2}}({_KNOWN})[/\\]")
_PREFIX_END = re.compile(
    r"[/\\]{1,2}(?:lib(?:64)?/python(3\.\d\d?)t?/|[Ll]ib[/\\]{1,2})(?:site|dist)-packages"
)


def extract_python(statements: Statements) -> PythonEnvironment | None:
    packages, conda_builds, python_row = _listed_packages(statements)
    said = [
        *(("torch", each) for each in _OWN_TORCH.findall(statements.text)),
        *_labelled(statements),
        *((_normalised(n), v) for n, v in _IN_PROSE.findall(statements.prose)),
    ]
    said += [("torch", each) for each in _BARE_TORCH.findall(statements.prose)]
    # A build without CUDA that the installer could not find is not the installed one.
    absent = {("torch", each) for each in _NOT_FOUND.findall(statements.text)}
    said = [each for each in said if each not in absent]
    said += [(_normalised(name), version) for name, version in _SATISFIED.findall(statements.text)]
    for name, stated in [*said, *((name, "") for name in _named(statements))]:
        packages.setdefault(name, Package(stated))
    prefix, version_in_path = _prefix(statements.text)
    version = _python_version(statements) or python_row or version_in_path
    has_packages = len(packages) > 2 or any(re.fullmatch(f"{_KNOWN}|nvidia-.*", name) for name in packages)
    named = _INTERPRETER.search(statements.text)
    if not (
        named
        or has_packages
        or version
        or prefix
        or re.search(r'most recent call last|\.py", line', statements.text)
    ):
        return None
    listed_prefix = re.search(r"packages in environment at (.{1,300}):", statements.text)
    prefix = listed_prefix[1] if listed_prefix else prefix
    if named and not prefix:
        prefix = re.sub(r"(?i)(?:[\\/](?:scripts|bin))?[\\/][^\\/]*$", "", named[1])
    is_conda = bool(
        conda_builds or listed_prefix or re.search(r"(?i)conda|mamba|miniforge|installer_files", prefix)
    )
    is_embedded = re.search(r"(?i)python_embedd?ed$", prefix)
    return PythonEnvironment(
        python=named[1] if named else _interpreter_in(prefix, is_conda),
        prefix=prefix,
        kind="conda" if is_conda else "embedded" if is_embedded else "venv",
        version=version or NOT_RECORDED,
        installer="conda" if "torch" in conda_builds or (conda_builds and "torch" not in packages) else "pip",
        packages=packages,
        torch=_torch_build(statements, packages, said, conda_builds.get("torch", "")),
    )


def _interpreter_in(prefix: str, is_conda: bool) -> str:
    """Empty where the folder does not tell, as for the system's or a user's own packages."""
    if not prefix or re.search(r"(?i)^/usr(?:/local)?$|appdata.(?:roaming.python|local.temp)|^/tmp/", prefix):
        return ""
    if prefix.startswith("/"):
        return f"{prefix}/bin/python"
    folder = re.split(r"[\\/]", prefix)[-1].lower()
    has_no_scripts = is_conda or re.fullmatch(
        r"(?:\w*python|py)(?:[\d._-]*|_embedd?ed)|runtime|portable_env", folder
    )
    is_venv = "venv" in folder or not has_no_scripts
    return prefix.replace("/", "\\") + ("\\Scripts" if is_venv else "") + "\\python.exe"


def _listed_packages(statements: Statements) -> tuple[dict[str, Package], dict[str, str], str | None]:
    """Also the build strings of those from conda, and the version of Python where it is listed."""
    rows = [(_normalised(name), version, build) for name, version, build in _listed(statements.own_lines)][
        ::-1
    ]
    versions = {name: version for name, version, _ in rows}
    builds = {name: build for name, _, build in rows if build not in ("", "pypi_0")}
    names = (name for name, _, _ in reversed(rows) if not _NOT_FROM_PYPI.fullmatch(name))
    packages = {name: Package(versions[name], "conda" if name in builds else None) for name in names}
    return packages, builds, versions.get("python")


def _normalised(name: str) -> str:
    name = requirement_name(name)
    return _ALIASES.get(name, name)


def _listed(lines: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    """Name, version and conda's build string, from the listings of pip, uv, conda and collect_env."""
    in_listing = False
    for line in lines:
        if _LISTING_HEADING.match(line):
            in_listing = True
        elif (pin := _PINNED.match(line)) and (("==" in line and "." in pin[2]) or _is_known(pin[1])):
            version = pin[2].rstrip(".")
            if "+" not in version and (tag := re.match(r" (?:nightly|dev)(\+\w+)", pin[3])):
                version += tag[1]
            if not re.search(r"(?i)\bworks\b", pin[3]):
                yield pin[1], version, pin[3][1:] if re.fullmatch(r"=[\w.]+", pin[3]) else ""
        elif row := _ROW.fullmatch(line):
            build = row[3] if row[3] and _CONDA_BUILD.fullmatch(row[3]) and "." in row[2] else ""
            is_package = (_is_known(row[1]) or row[1].startswith("nvidia-c")) and not row[3]
            if in_listing or is_package or (build and not build.isdigit()) or line.startswith("[conda]"):
                yield row[1], row[2], build
        elif line.strip("- "):
            in_listing = False


def _is_known(name: str) -> bool:
    return re.fullmatch(_KNOWN, name.lower()) is not None


def _labelled(statements: Statements) -> Iterator[tuple[str, str]]:
    shown = ""  # pip show gives the name and the version a line each
    for label, value in statements.labelled:
        name = shown if label == "version" else re.sub(r"(?:[ _]version|\.__version__)\??$", "", label)
        shown = value if label == "name" else ""
        if _is_known(name) and (version := re.match(rf"[ v'\"]{{0,3}}({_VERSION})", latest(value))):
            yield _normalised(name), version[1]


def _named(statements: Statements) -> Iterator[str]:
    for line in statements.own_lines:
        if _is_known(name := line.strip().partition(" @ ")[0]):
            yield _normalised(name)
    for name in _THROUGH_PACKAGE.findall(statements.text):
        yield _normalised(name)
    if _TORCHS_WORDS.search(statements.text):
        yield "torch"


def _prefix(text: str) -> tuple[str, str | None]:
    """The environment's folder and Python version, from the first whole path into site-packages."""
    version = None
    for match in _PREFIX_END.finditer(text):
        version = version or match[1]
        before = text[max(0, match.start() - 300) : match.start()].rpartition("\n")[2]
        path = re.search(r"\b[A-Za-z]:[\\/][^\"':]*$|(?<![^\s\"'(=])/[^\s\"':]*$", before)
        if path and "..." not in path[0] and not path[0].endswith("/.local"):
            return path[0].replace("\\\\", "\\"), match[1]
    return "", version


def _python_version(statements: Statements) -> str | None:
    if own := re.search(r"Python {1,3}3\.[\d.]{1,6} \(you have (3\.[\d.]{1,6})\)", statements.text):
        return own[1]
    number = r"([23]\.\d\d?(?:\.\d\d?)?)(?!\d)"
    matches = [re.search(rf"(?<![\d.]){number}", v) for v in statements.values(r"python(?:[ _]version)?\??")]
    matches.append(re.search(rf"(?i)(?<![\w/\\-])python[ =-]{{1,2}}v?{number}", statements.prose))
    if match := next(filter(None, matches), None):
        return match[1]
    folder = re.search(r"\\Python3(\d\d?)\\", statements.text)
    return f"3.{folder[1]}" if folder else None


def _torch_build(
    statements: Statements, packages: dict[str, Package], said: list[tuple[str, str]], conda_build: str
) -> TorchBuild | None:
    version = packages["torch"].version if "torch" in packages else ""
    if not version:
        return None
    # pip lists PyPI's build without the tag that torch itself reports.
    version = next(
        (each for name, each in said if name == "torch" and each.startswith(version + "+")), version
    )
    tag = version.partition("+")[2]
    if cuda := cuda_of_index(tag):
        return TorchBuild(version, dotted(cuda))
    rocm = "".join(statements.values("rocm used to build pytorch")[:1])
    if tag.startswith(("rocm", "xpu")) or rocm[:1].isdigit():
        return TorchBuild(version, None, "XPU" if tag.startswith("xpu") else "ROCm")
    built_with = "".join(statements.values(r"cuda used to build pytorch|torch\.version\.cuda")[:1])
    if match := re.match(r"(\d\d?)\.(\d)", built_with) or re.search(r"cuda(\d\d)\.?(\d)", conda_build):
        return TorchBuild(version, f"{match[1]}.{match[2]}")
    if tag.startswith("cpu") or "cpu" in conda_build or built_with == "None":
        return TorchBuild(version)
    return None
