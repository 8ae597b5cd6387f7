"""Kustomize's error text, without its wrapping and without the values that it dumps."""

import re
from pathlib import Path

_ENTERED = re.compile(r"recursed accumulation of path '(.*?)': ")
_LAYER = re.compile(
    r"""(?:[Ee]rror: |accumulating (?:resources|components|\w+ from '.*?'): |accumulation err='"""
    r"""|accumulate\w+(?: error)?: "?|AccumulateTarget: |loader\.New "|\d+ errors occurred:\s+\* """
    r"""|couldn't make target for (?:path '.*?'|\S+): |invalid Kustomization: |json: """
    r"""|'[^']*' must resolve to a file': |trouble configuring builtin \w+ with config: `.*?`: )""",
    re.DOTALL,
)
# An entry is tried as a file and then as a folder. Only one of the two errors is the real one.
_NOT_A_FOLDER = re.compile(r"': (?:must build at directory|got file).*", re.DOTALL)
_DUMPS = {
    r"map\[string\]interface \{\}\{.*\}(?=: |$)": "an object",
    r"(?:node contents|: value):.*": "",
    r"""\[?\{\\?"\w+\\?":.*""": "…",
    r"(?:literal sources|line) \[.*": "a generator's entry is invalid",
    r"(patch from|target for(?: JSON)? patch|same time|JSON patch:?)\s(?!\[path).*": r"\1 …",
    r"\[patch: .*": "…",
    r"with config: `.*?`": "",
}


def unwrap(stderr: str) -> tuple[str, Path | None]:
    """The innermost cause, and the folder of the kustomization that it arose in."""
    text = re.split(r"\n+(?:Usage|Examples):|\nSee '", stderr)[0]
    if start := re.search(r"^([Ee]rror|panic): ", text, re.MULTILINE):
        text = text[start.start() :]
    folder = None
    if entered := list(_ENTERED.finditer(text)):
        folder, text = Path(entered[-1][1]), text[entered[-1].end() :]
    if 'accumulateDirectory: "' in stderr or "errors occurred" in stderr:
        text = re.sub(r'\\+"', '"', re.sub(r"\\+n", "\n", text)).rstrip().removesuffix('"')
    while layer := _LAYER.match(text):
        text = text[layer.end() :]
    return _NOT_A_FOLDER.sub("", text).strip(), folder


def without_values(text: str) -> str:
    """Kustomize prints whole objects and patches, a Secret's among them."""
    for pattern, replacement in _DUMPS.items():
        text = re.sub(pattern, replacement, text, flags=re.DOTALL)
    return text.rstrip(": \n")
