"""As much of a Dockerfile as it takes to find its instructions and the images that it names."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from devloop.model.images import DockerBuild


@dataclass(frozen=True)
class Word:
    text: str
    line: int
    column: int


@dataclass(frozen=True)
class Mention:
    """An image's name as it is written, and with its variables filled in."""

    word: Word
    reference: str


def instructions(text: str) -> list[list[Word]]:
    directive = re.match(r"(?i)(?:#.*=.*\n)*?#\s*escape\s*=\s*(\S)", text)
    escape = directive[1] if directive else "\\"
    found: list[list[Word]] = []
    heredocs: list[str] = []
    continues = False
    for number, line in enumerate(text.split("\n"), 1):
        line = line.rstrip().replace("\ufeff", " ")
        if heredocs and not continues:
            if line.strip() == heredocs[0]:
                heredocs.pop(0)
        elif line and not line.lstrip().startswith("#"):
            matches = re.finditer(r"\S+", line.removesuffix(escape))
            words = [Word(match[0], number, match.start() + 1) for match in matches]
            if continues and found:
                found[-1] += words
            elif words:
                found.append(words)
            continues = line.endswith(escape)
            heredocs += re.findall(r"""(?<!\S)\d*<<-?["']?([A-Za-z_]\w*)""", line)
    return found


def images_named(build: DockerBuild) -> Iterator[Mention]:
    """In FROM, COPY --from and RUN --mount, leaving out the file's own stages."""
    variables: dict[str, str] = {}
    stages, in_stage = {"scratch"}, False
    for keyword, *words in instructions(build.dockerfile):
        kind = keyword.text.upper()
        if kind == "ARG" and not in_stage:
            for name, _, default in (word.text.partition("=") for word in words):
                default = _expand(default, variables)
                variables[name] = dict(build.build_args).get(name, default)
        plain = [word for word in words if not word.text.startswith("--")]
        for word in plain[:1] if kind == "FROM" else _sources(words):
            reference = _expand(word.text, variables)
            if reference.lower() not in stages and not reference.isdigit():
                yield Mention(word, reference)
        if kind == "FROM":
            in_stage = True
            stages.update(word.text.lower() for word in plain[2:3])


def with_bases(build: DockerBuild, replacement: Callable[[str], str | None]) -> str:
    """The Dockerfile with other references, every instruction still on its line."""
    lines = build.dockerfile.split("\n")
    for mention in reversed(list(images_named(build))):
        if new := replacement(mention.reference):
            word = mention.word
            line, start = lines[word.line - 1], word.column - 1
            lines[word.line - 1] = line[:start] + new + line[start + len(word.text) :]
    return "\n".join(lines)


def _sources(words: list[Word]) -> Iterator[Word]:
    for word in words:
        if not word.text.startswith("--"):
            break
        if match := re.match(r"--(?:mount=(?:.*,)?)?from=([^,]+)", word.text):
            yield Word(match[1], word.line, word.column + match.start(1))


def _expand(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[2]) or match[3] or ""

    return re.sub(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})", value, text.strip("\"'"))
