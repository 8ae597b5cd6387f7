"""Every problem as data: a stable code, a place in the user's files, the cause and the fix."""

from devloop.diagnostics.catalogue import Severity
from devloop.diagnostics.diagnostic import Diagnostic, Problem, Report, Span, merged
from devloop.diagnostics.wording import count, listing, nearest, relative

__all__ = [
    "Diagnostic",
    "Problem",
    "Report",
    "Severity",
    "Span",
    "count",
    "listing",
    "merged",
    "nearest",
    "relative",
]
