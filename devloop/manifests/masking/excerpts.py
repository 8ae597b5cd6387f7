"""Blanking the line of an excerpt by its position, which needs no valid YAML."""

import re

from devloop.diagnostics import Span
from devloop.manifests.masking.credentials import settings_in
from devloop.manifests.masking.looks import HIDDEN

_SECRET_KIND = re.compile(
    r"""kind["']?\s*:\s*["']?secret(generator|list)?\b|stringData\s*:""", re.I
)
_HARMLESS = re.compile(
    r"""\s*(-\s+)?(apiVersion|kind|name|namespace|type|behavior|op|path):\s*[\w./"'-]*\s*"""
)
_VALUE_SECTION = re.compile(r"\s*(-\s+)?(data|stringData|literals|value)\b", re.I)
_PATCHES_DATA = re.compile(r"""path["']?\s*:\s*["']?/(stringData|data)\b""")
# Not base64, which may end in `=`.
_ENV_LINE = re.compile(r"\s*(export\s+)?[\w.-]+=(?!=?$)")
_ENV_FILE = re.compile(r"\.env(\.(?!ya?ml$|json$|py$)\w+)*$")
_SECRET_CALL = re.compile(r"\bsecret_\w+\(")
_QUOTED_VALUE = re.compile(r"""((?::|password\s*=)\s*)(["']).*?\2""")
_LOGIN_CALL = re.compile(r"\bsecret_\w+_docker_registry\(")
# Each string but a call's first, which is the Secret's name.
_LATER_STRING = re.compile(r"""(^\s*|,\s*)(["']).*?\2""")
_HELM_SET = re.compile(r"\bset\s*=|\bhelm\(")
_INLINE_VALUES = re.compile(r"\bvalues(Inline|Local)\b", re.I)
_KEY_PREFIX = re.compile(r"""\s*(-\s+)?["']?[\w.-]{1,40}["']?(:\s+|:$)|\s*(-\s+["']?[\w.-]+=)?""")


def blanked(span: Span, is_private: bool) -> str:
    """`is_private` says that the file feeds a Secret or a chart, so that any value may be secret."""
    line = span.text
    context = [line, *_parents(span.source.split("\n")[: span.line] or [""])]
    if any(map(_SECRET_CALL.search, context)):
        if any(map(_LOGIN_CALL.search, context)):
            line = _LATER_STRING.sub(rf"\1{HIDDEN}", line)
        return _QUOTED_VALUE.sub(rf"\1{HIDDEN}", line)
    if is_private or any(map(_INLINE_VALUES.search, context)) or _holds_secret(span):
        kept = (
            re.match(r".*?\bop\W.*?\bvalue\W*:\s*", line)
            or _ENV_LINE.match(line)
            or _KEY_PREFIX.match(line)
        )
        return kept[0] + HIDDEN if kept and line[kept.end() :] else line
    if any(map(_HELM_SET.search, context)):
        for found in reversed(list(settings_in(line))):
            if line.count('"', 0, found.start) % 2 or line.count("'", 0, found.start) % 2:
                line = line[: found.start] + HIDDEN + line[found.end :]
    return line


def _holds_secret(span: Span) -> bool:
    lines = span.source.split("\n")
    if span.line > len(lines):
        return False
    breaks = [number for number, line in enumerate(lines) if line.startswith("---")]
    start = max((number for number in breaks if number < span.line), default=0)
    end = min((number for number in breaks if number >= span.line), default=len(lines))
    parents = _parents(lines[start : span.line])
    is_kustomization = span.path.stem.lower() == "kustomization"
    if _PATCHES_DATA.search("\n".join(lines[max(start, span.line - 5) : span.line + 3])):
        if any(re.search(r"\bvalue\b", line) for line in [span.text, *parents]):
            return True
    if _ENV_FILE.search(span.path.name):
        return True
    in_generator = any("secretgenerator" in line.lower() for line in [span.text, *parents])
    if in_generator and "=" in span.text:
        return True
    if any(_VALUE_SECTION.match(line) for line in parents):
        return in_generator or bool(_SECRET_KIND.search("\n".join(lines[start:end])))
    if span.path.suffix == ".py" or _HARMLESS.fullmatch(span.text):
        return False
    # In a broken file a value may have slipped out of its section.
    return not is_kustomization and bool(_SECRET_KIND.search("\n".join(lines[start:end])))


def _parents(lines: list[str]) -> list[str]:
    """The lines that the last one is indented under."""

    def depth(line: str) -> float:
        body = line.lstrip()
        return len(line) - len(body) + 0.5 * body.startswith("- ")

    found, level = [], depth(lines[-1])
    for line in reversed(lines[:-1]):
        if line.strip() and not line.lstrip().startswith("#") and depth(line) < level:
            found.append(line)
            level = depth(line)
    return found
