"""A diff, laid out by object and field."""

import os
from collections.abc import Iterator, Sequence

from devloop.diagnostics import listing
from devloop.manifests.diff import Change, FieldChange
from devloop.view.lines import Line

_SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_WIDEST_VALUE = 70


def diff_lines(changes: Sequence[Change], most: int | None = None, hint: str = "") -> list[Line]:
    """With `most`, long values are cut and the lines beyond it are folded into one."""
    lines = [line for change in changes for line in _change(change, most is not None)]
    if most is not None and len(lines) > most + 1:
        lines[most:] = [[(f"  … {len(lines) - most} more lines{hint}", "dim")]]
    return lines


def _change(change: Change, short: bool) -> Iterator[Line]:
    sign, colour = _SIGNS[change.action]
    head: Line = [(f"  {sign} ", colour), (f"{change.id.kind} {change.id.name}", "bold")]
    remarks = [f"in {change.id.namespace}"] if change.id.namespace else []
    if change.renamed_from:
        remarks.append(f"was {change.renamed_from}")
    if change.used_by:
        remarks.append("used by " + listing(f"{key.kind} {key.name}" for key in change.used_by))
    tail: Line = [(f"  ({', '.join(remarks)})", "dim")] if remarks else []
    if len(change.fields) == 1 and not change.fields[0].lines and not change.renamed_from:
        yield [*head, ("  ", ""), *_field(change.fields[0], short), *tail]
        return
    yield head + tail
    for field in change.fields:
        yield [("      ", ""), *_field(field, short)]
        for line in field.lines:
            yield [(f"        {line[0]} {line[1:]}", "green" if line[0] == "+" else "red")]


def _field(field: FieldChange, short: bool) -> Line:
    if field.lines:
        return [(field.path, "")]
    old, new = _cut(field.old or "", field.new or "") if short else (field.old, field.new)
    if field.old is None:
        return [(f"{field.path} ", ""), (f"+ {new}", "green")]
    if field.new is None:
        return [(f"{field.path} ", ""), (f"- {old}", "red")]
    return [(f"{field.path} ", ""), (str(old), "red"), (" → ", "dim"), (str(new), "green")]


def _cut(old: str, new: str) -> tuple[str, str]:
    """Keep the part where they differ."""
    if max(len(old), len(new)) <= _WIDEST_VALUE:
        return old, new
    start = max(len(os.path.commonprefix([old, new])) - _WIDEST_VALUE // 4, 0)
    end = start + _WIDEST_VALUE
    old, new = ("…" * bool(start) + t[start:end] + "…" * (len(t) > end) for t in (old, new))
    return old, new
