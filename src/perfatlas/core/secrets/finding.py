"""Finds the secrets in a text: by their form anywhere, and by their place in a command or an environment."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from typing import NamedTuple

SECRET_WORD = (
    r"(?:pass(?:w(?:or)?d|phrase)|secret|credentials?|token|(?:api|access|private|licen[cs]e|auth)[_-]?key)"
)
SECRET_NAME = re.compile(rf"(?i){SECRET_WORD}(?![a-z])|[_-](?:pwd|pass|auth)$")
# What starts with $ or * stands for a secret, and is none.
_QUOTED = r"""'(?P<single>[^'$*\n][^'\n]*)'|"(?P<double>[^"$*\n](?:[^"\\\n]|\\.)*)\""""
_VALUE = rf"""(?:{_QUOTED}|(?P<bare>[^\s'"$*&;,<>(){{}}\[\]\\=-][^\s'"&;<>\\]*))"""
_GROUPS = ("single", "double", "bare")


class Found(NamedTuple):
    name: str
    """What it is called, such as the variable that it is the value of."""
    value: str
    is_certain: bool = True
    """False if only its place says that it may be a secret."""


class _Form(NamedTuple):
    name: str
    hint: str
    """A pattern that is quick to search for in lower case. Text without it holds no secret of this form."""
    pattern: str


_ANYWHERE = (
    _Form(
        "PASSWORD",
        "@",
        r"""://[^\s/:@'"]*:(?!\d+(?:[/?#]|["'\s]|$))(?P<bare>[^\s'"$*][^\s'"<>]{0,500})@(?=[\w\[])""",
    ),
    _Form("TOKEN", "://", r"""(?:http|ftp)s?://(?P<bare>[^\s/:@'"$*]+)(?::|:x-oauth-basic)?@"""),
    _Form(
        "KEY", "://", r"""(?i)[?&;](?:key|sig|signature|auth|pass|pwd?)=(?P<bare>[^\s'"$*&#<][^\s'"&#<\\]*)"""
    ),
    _Form("", SECRET_WORD, rf"(?i)(?P<name>{SECRET_WORD})(?:[_-](?:id|key))?={_VALUE}"),
    _Form("", SECRET_WORD, rf"(?i)(?<![\w-])--?(?:\w+-){{0,3}}(?P<name>{SECRET_WORD}) {_VALUE}"),
    _Form("TOKEN", "authorization", r"""(?i)authorization: *(?:\w+ +)?+(?P<bare>[^\s'"$*<\\][^\s'"<\\&]*)"""),
    _Form(
        "TOKEN",
        r"gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox|akia|eyj",
        r"(?<![\w+/-])(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-)(?=[\w-]{0,40}\d)[\w-]{20,}"
        r"|AKIA[0-9A-Z]{16}\b|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    ),
)
# Programs that take a password after a letter.
_LETTERS = {
    "sshpass|mysql\\w*|mariadb|mongo\\w*|docker login": "p",
    "ipmitool|mosquitto_[ps]ub": "P",
    "ipmi-\\w+|racadm": "p",
    "redis-cli": "a",
    "snmp\\w+": "[cAX]",
}
_IN_COMMANDS = (
    _Form(
        "PASSWORD",
        r"-\w*u|--(proxy-user|auth)",
        r"""(?<!\S)(?:-[a-zA-Z]{0,3}[uU] ?|--(?:proxy-)?(?:user|auth)[ =])['"]?[\w.@-]*:"""
        r"""(?P<bare>[^\s'"$*/][^\s'"]*)""",
    ),
    _Form("PASSWORD", "-p", rf"(?<!\S)--(?:pass|pwd?)[ =]{_VALUE}"),
    _Form("PASSWORD", "sudo", rf"\b(?:echo|printf) {_VALUE} *\| *sudo\b"),
    _Form("TOKEN", "bearer|cookie", r"""(?i)\b(?:bearer|cookie:) +(?P<bare>[^\s'"$*][^\s'"]*)"""),
    _Form("", SECRET_WORD, rf"""(?i)(?P<name>{SECRET_WORD})\\?["']?(?: *: *| += +(?=["'])){_VALUE}"""),
    *(
        _Form("PASSWORD", programs, rf"\b(?:{programs})\b[^|;&\n]{{0,300}}? -{letter} ?{_VALUE}")
        for programs, letter in _LETTERS.items()
    ),
)
ASSIGNMENT = re.compile(rf"(?:(?<![^\s;,'\"(&])|(?<=-D))(?P<name>[A-Z][A-Z0-9_]*)={_VALUE}")
# Upper and lower case and digits, in a run that no name has.
RANDOM_WORD = re.compile(r"(?<![\w$])(?=\w*[a-z])(?=\w*[A-Z])(?=\w*\d)[A-Za-z0-9]{20,200}(?!\w)")
QUERY_VALUE = re.compile(r"[?&](?P<name>\w+)=(?P<bare>(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{12,})")
OTHERS_HOME = re.compile(r"(?:(?<![\w+~}])|(?<=-[A-Za-z]))/(?:home|Users)/[\w][\w.@-]*")
# These tune a program, a library or a build, and a reader of the results needs them.
TUNING_VARIABLE = re.compile(
    r"(?:G?OMP|KMP|MKL|OPENBLAS|BLIS|OMPI|I_MPI|MPICH|UCX|FI|MALLOC|GLIBC|LD|LC|CUDA|CMAKE|PYTHON)_\w+"
    r"|PYTHON\w+|\w*(?:PATH|FLAGS)|LANG|TZ|CC|CXX|FC|F77|F90|MPICC|MPICXX|LIBS|LDLIBS"
)
SWITCHES = frozenset({"", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"})
# What follows `token=` in a program: a call, or an argument of one.
CODE = re.compile(r"[A-Za-z_.]+(?:[(\[].*|[,)]+:?)")
NUMBERS = re.compile(r"(?:[-+]?[\d.]{1,12}(?:e[-+]?\d+)?(?:[kKMGT]i?B?|[mu]?s|%)?(?:[,:x ]|$))*")
PLAIN_VALUE = re.compile(
    r"[A-Za-z]{1,6}|dynamic|default|enabled?|disabled?|verbose|release|parallel|\w{1,4}|[-$].*|(?:\.\.?|~)/.*|[\w./-]+\.[a-z][a-z0-9]{0,3}|.*\{threads\}.*"
)


def _value_of(match: re.Match[str]) -> str:
    groups = match.groupdict()
    return next(filter(None, map(groups.get, _GROUPS)))


def _matching(forms: tuple[_Form, ...], text: str) -> Iterator[Found]:
    lower = text.lower()
    for form in (form for form in forms if re.search(form.hint, lower)):
        for match in re.finditer(form.pattern, text):
            name, value = form.name or match["name"], _value_of(match)
            counts_tokens = name.lower() == "token" and len(value) < 6 and value.isdigit()
            is_code = not form.name and match["bare"] and CODE.fullmatch(value)
            if not (counts_tokens or is_code or value.lower() in SWITCHES):
                yield Found(name, value)


def in_text(text: str) -> Iterator[Found]:
    """Find what has the form of a secret wherever it stands.

    >>> [found.value for found in in_text("https://me:hunter2@example.org/?api_key=abc&page=2")]
    ['hunter2', 'abc']
    """
    return _matching(_ANYWHERE, text)


def in_command(line: str) -> Iterator[Found]:
    """Find the secrets of a command, a script or an address.

    >>> [found.value for found in in_command("curl -u me:hunter2 http://plug/status")]
    ['hunter2']
    """
    yield from in_text(line)
    yield from _matching(_IN_COMMANDS, line)
    for match in ASSIGNMENT.finditer(line):
        yield from in_variable(match["name"], _value_of(match))
    yield from (Found(match["name"], match["bare"], False) for match in QUERY_VALUE.finditer(line))
    yield from (Found("TOKEN", word, False) for word in RANDOM_WORD.findall(line))


def in_variable(name: str, value: str) -> Iterator[Found]:
    """Take a variable's value for a secret, whatever its name, unless it is plainly none.

    >>> [bool(list(in_variable("X", value))) for value in ("4096", "fast", "data/in.txt", "hunter2")]
    [False, False, False, True]
    """
    if value.lower() in SWITCHES or value.startswith(("${", "***")):
        return
    if SECRET_NAME.search(name) and not _is_path(value):
        yield Found(name, value)
    elif not (TUNING_VARIABLE.fullmatch(name) or _is_plain(value)):
        yield Found(name, value, is_certain=False)


def in_assignments(text: str) -> Iterator[Found]:
    """Find the secrets of `NAME=value OTHER="two words"`."""
    try:
        words = shlex.split(text)
    except ValueError:
        words = text.split()
    for word in words:
        for part in re.split(r";(?=[A-Za-z_]\w*=)", word):
            name, _, value = part.rstrip(";,").partition("=")
            for found in in_variable(name, value):
                yield found
                if found.value not in text:  # it is written with escapes
                    yield Found("ENVIRONMENT", text)


def bare_arguments(line: str) -> list[str]:
    """List the words of a shell line that are no program, address, assignment or piece of code."""
    words = (word.strip("'\";") for word in line.split()[1:])
    return [
        word for word in words if re.fullmatch(r"[^\s(){}[\]$|<>=:/'\"]+", word) and not shutil.which(word)
    ]


def _is_path(value: str) -> bool:
    top = "/".join(value.split("/")[:2])
    return os.path.exists(value) or (len(top) > 1 and top[0] == "/" and os.path.isdir(top))  # noqa: PTH110, PTH112


def _is_plain(value: str) -> bool:
    return bool(NUMBERS.fullmatch(value) or PLAIN_VALUE.fullmatch(value)) or _is_path(value)
