"""An exception from a Devfile, as a diagnostic that shows the user's frames only."""

import builtins
from dataclasses import replace
from pathlib import Path

from devloop.devfile.context import Context, is_users
from devloop.diagnostics import Diagnostic, Problem, Span, nearest

_MOST_FRAMES = 8


def explain_exception(error: BaseException, context: Context) -> Diagnostic:
    frames, names = [], set(dir(builtins))
    trace = error.__traceback__
    while trace:
        frame = trace.tb_frame
        if is_users(frame.f_code):
            frames.append((frame.f_code, trace.tb_lasti))
            names = {*frame.f_builtins, *frame.f_globals, *frame.f_locals}
        trace = trace.tb_next

    fix = "correct this line"
    if isinstance(error, Problem):
        found = error.diagnostic
    elif isinstance(error, SyntaxError) and error.filename and error.lineno:
        found = Diagnostic("devfile-syntax", error.msg, _syntax_span(error, context), help=fix)
    else:
        if isinstance(error, NameError | AttributeError) and error.name:
            known = dir(error.obj) if isinstance(error, AttributeError) else names
            guess = nearest(error.name, known)
            fix = f"did you mean `{guess}`?" if guess else fix
        if "Blob" in str(error):
            fix = "a Blob is not a string: use str() on it"
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        found = Diagnostic("devfile-error", message, help=fix)
    # A render's failure has cited its call, and where the Devfile noticed adds nothing.
    if any(
        source.future.done() and source.future.exception() is error for source in context.sources
    ):
        return found
    for code, offset in list(dict.fromkeys(reversed(frames)))[:_MOST_FRAMES]:
        found = found.citing(context.site_of(code, offset).span().labelled("called from here"))
    return found


def _syntax_span(error: SyntaxError, context: Context) -> Span:
    name, line, column = str(error.filename), error.lineno or 1, max(error.offset or 1, 1)
    source = context.code.get(name) or "\n" * (line - 1) + (error.text or "")
    span = Span(Path(name), line, column, 1, source=source)
    same_line = error.end_lineno == line and error.end_offset
    return (
        replace(span, width=max(error.end_offset - column, 1))
        if same_line and error.end_offset
        else span
    )
