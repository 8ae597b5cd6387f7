"""The kustomize that renders these files for real: Flux's, Argo CD's or a named release."""

import re
from dataclasses import dataclass

from packaging.version import Version

from devloop.diagnostics import Diagnostic, Span, listing
from devloop.render.scan.tree import Tree
from devloop.render.versions.needs import differences
from devloop.toolchain.versions import embedded_kustomize, facts

_HOSTS = {"flux": "Flux", "argocd": "Argo CD", "kubectl": "kubectl"}
_TARGET = re.compile(r"(?:([a-z-]+)@)?v?(\d+\.\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Target:
    name: str
    # None for a Flux or Argo CD release that the table does not have.
    kustomize: Version | None
    host: str = ""

    @classmethod
    def parse(cls, text: str) -> "Target":
        """Raises ValueError."""
        match = _TARGET.fullmatch(text.strip().lower().replace("argo-cd", "argocd"))
        if not match or match[1] not in (*_HOSTS, "kustomize", None):
            raise ValueError(text)
        host, version = match[1], Version(match[2])
        if host not in _HOSTS:
            return cls(f"kustomize {version}", version)
        return cls(f"{_HOSTS[host]} {version}", embedded_kustomize(host, version), host)

    def unknown(self, span: Span | None) -> Diagnostic:
        known = [".".join(key.split(".")[:2]) for key in facts("embedded")[self.host]]
        return Diagnostic(
            "target-unknown",
            f"devloop does not know which kustomize {self.name} has",
            span,
            notes=(f"it knows the releases between {listing([known[0], known[-1]])}",),
            help='name the kustomize version itself, as in "5.8.1"',
        )


def skew(tree: Tree, ours: Version, target: Target, declared: Span) -> list[Diagnostic]:
    theirs = target.kustomize
    if theirs is None:
        return [target.unknown(declared)]
    pin = f'pass version="{theirs}" to render as production does'
    return [
        Diagnostic(
            "production-skew",
            f"{target.name} renders this with kustomize {theirs}, and differently from {ours} here",
            difference.spans[0],
            related=difference.spans[1:],
            notes=(difference.cause,),
            help=f"{difference.fix or pin}; `devloop diff --against {theirs}` shows the effect",
        )
        for difference in differences(tree, ours, theirs)
    ]
