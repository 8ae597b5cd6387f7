"""Masking a diagnostic, in which devloop's own words stand beside those of files and programs."""

import re
from collections.abc import Callable, Container
from dataclasses import replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Span
from devloop.manifests.masking.excerpts import blanked
from devloop.manifests.masking.index import SHORTEST
from devloop.manifests.masking.known import Text
from devloop.manifests.masking.looks import HIDDEN, is_ordinary

Mask = Callable[[str, Text], str]

# Their notes are a program's output.
WITH_OUTPUT = {
    "command-failed",
    "image-build-failed",
    "image-not-delivered",
    "live-update-failed",
    "pod-crashed",
    "pod-probe",
    "render-failed",
    "renderer-warning",
}
# Their message is a program's, the Devfile's or Python's.
_PASSED_ON = {
    "helm-failed": Text.OUTPUT,
    "render-failed": Text.OUTPUT,
    "devfile-failed": Text.QUOTED,
    "devfile-warning": Text.QUOTED,
    "devfile-error": Text.QUOTED,
}
_QUOTED = re.compile(r"""(`[^`]*`|"[^"\n]*"|(?<!\w)'[^'\n]*')""")
_WORD = re.compile(rf"[\w+-]{{{SHORTEST},}}")
_FIELD_WORDS = {"Secret", "apiVersion", "metadata", "stringData", "literals", "files", "value"}


def mask_message(text: str, mask: Mask, quoted: Text = Text.QUOTED) -> str:
    """A sentence, which may have a command or a value in quotes."""
    pieces = _QUOTED.split(mask(text, Text.OWN))
    return "".join(mask(piece, quoted) if odd % 2 else piece for odd, piece in enumerate(pieces))


def mask_diagnostic(diagnostic: Diagnostic, mask: Mask, private: Container[Path]) -> Diagnostic:
    shown = {span: _mask_span(span, mask, span.path in private) for span in diagnostic.spans}
    # A message may quote the very words that its excerpt hides.
    hidden = {word for span in shown for word in _words(span.text) - _words(shown[span].text)}

    def mask_here(text: str, sort: Text) -> str:
        def replaced(word: re.Match[str]) -> str:
            is_hidden = word[0] in hidden and not (sort == Text.OWN and is_ordinary(word[0]))
            return HIDDEN if is_hidden else word[0]

        return _WORD.sub(replaced, mask(text, sort))

    message = diagnostic.message
    if diagnostic.code in _PASSED_ON:
        own = re.match(r"(\w+ failed: )?", message)
        assert own
        message = own[0] + mask_here(message[own.end() :], _PASSED_ON[diagnostic.code])
    return replace(
        diagnostic,
        message=mask_message(message, mask_here),
        help=mask_here(diagnostic.help, Text.OWN),
        notes=tuple(
            mask_here(note, Text.OUTPUT)
            if diagnostic.code in WITH_OUTPUT
            else mask_message(note, mask_here)
            for note in diagnostic.notes
        ),
        span=diagnostic.span and shown[diagnostic.span],
        related=tuple(shown[span] for span in diagnostic.related),
    )


def _mask_span(span: Span, mask: Mask, is_private: bool) -> Span:
    """Keep only the line to show, so that nothing later can reach the rest of the file."""
    line = mask(blanked(span, is_private), Text.QUOTED)
    first_hidden = line.find(HIDDEN) + 1
    if line != span.text and (not span.width or span.column + span.width > first_hidden):
        span = replace(span, column=min(span.column, first_hidden), width=0)
    label = mask_message(span.label, mask)
    return replace(span, label=label, source="\n" * (span.line - 1) + line)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text)) - _FIELD_WORDS
