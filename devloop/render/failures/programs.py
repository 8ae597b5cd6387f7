"""Kustomize itself, or a program that it runs, refused or crashed."""

import re

from devloop.diagnostics import Diagnostic
from devloop.render.failures import content
from devloop.render.failures.failure import Failure, Rules, did_you_mean
from devloop.toolchain.announce import install_command
from devloop.toolchain.http import without_credentials
from devloop.toolchain.versions import facts

rules = Rules()

_TRANSFORMERS = """Annotations Hash ImageTag Label Namespace Patch PatchJson6902 PatchStrategicMerge
Prefix PrefixSuffix Replacement ReplicaCount Suffix ValueAdd"""
_BUILTINS = [f"{name}Transformer" for name in _TRANSFORMERS.split()]
_BUILTINS += ["ConfigMapGenerator", "SecretGenerator", "HelmChartInflationGenerator"]


@rules.on(r"^panic: ([^\n]*)")
def _panic(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    if "getMapFromMeta" in failure.cause and (found := content.labels_in_a_list(failure)):
        return found
    step = re.search(r"builtins\.\(\*(\w+?)(?:Transformer|Generator)?Plugin\)", failure.cause)
    field = {"Patch": "patches", "ImageTag": "images", "Replacement": "replacements"}
    places = failure.select(field.get(step[1], step[1])) if step else iter([])
    place = next(places, failure.innermost.top)
    return Diagnostic(
        "renderer-crashed",
        f"{failure.choice.binary} crashed: {match[1][:200]}",
        place.span() if place else None,
        notes=(f"it was running its {step[1]} step",) if step else (),
        help="look for an empty entry or a null value in your last edit, "
        f"or {install_command(failure.choice)}",
    )


@rules.on(r"unknown (?:shorthand )?flag: (\S+)|illegal flag value (\S+).*?(legal values.*)")
def _bad_flag(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    flag = match[1] or match[2]
    needs = failure.choice.request.needs
    for need in (need for need in needs if need.kind == "flag" and flag in need.what):
        fix = f"its {match[3]}" if match[3] else did_you_mean(flag, facts("flags"), "remove it")
        message = (
            f"{failure.choice.binary} refuses " + ("this value of " if match[3] else "") + flag
        )
        return Diagnostic("flag-unsupported", message, need.where(), help=fix)
    return None


@rules.on(r"must specify --enable-helm|unable to run: 'helm|is 'helm' installed")
def _helm(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    configs = [p for k in failure.suspects for p in k.plugins if "Helm" in str(p.get("kind"))]
    for place in (*failure.select("helmCharts", "helmChartInflationGenerator"), *configs):
        if "--enable-helm" in match[0]:
            message = "kustomize runs helm only when it is allowed to"
            fix = 'pass flags=["--enable-helm"] to kustomize()'
            return Diagnostic("flag-needed", message, place.span(), help=fix)
        if "executable file not found" in failure.cause:
            fix = "put helm on PATH, or name it with --helm-command"
            return Diagnostic("tool-missing", "this needs helm", place.span(), help=fix)
        reason = re.search(r"Error: (.*)", failure.cause)
        message = f"helm failed: {reason[1] if reason else 'it gave no reason'}"
        return Diagnostic(
            "helm-failed", message, place.span(), help="check the chart and its values"
        )
    return None


@rules.on(r"external plugins disabled|unable to load builtin (\w+)|unable to find plugin root")
def _plugin(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for kind in (config.at("kind") for owner in failure.suspects for config in owner.plugins):
        if match[1] and kind.value == match[1]:
            fix = did_you_mean(kind.value, _BUILTINS, "name one of kustomize's builtin kinds")
            message = f"kustomize has no builtin {kind.value}"
            return Diagnostic("bad-kustomization", message, kind.span(), help=fix)
        if "disabled" in match[0] and f"'{kind.value}'" in failure.cause:
            message = (
                f"{kind.value} is a plugin, and kustomize runs those only when it is allowed to"
            )
            fix = 'pass flags=["--enable-alpha-plugins"], and "--enable-exec" for an exec function'
            return Diagnostic("flag-needed", message, kind.span(), help=fix)
    return None


@rules.on(
    r"failed to run '\S*git |git cmd|dial tcp|hit \S+ timeout running|HTTP \d\d\d|status code"
)
def _remote(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    """Only where kustomize fetches for itself; otherwise the scan has reported it."""
    for entry in failure.select("resources.*", "bases.*", "components.*"):
        if ":" in str(entry.value) and str(entry.value) in failure.stderr:
            reason = re.search(r"fatal: .*|dial tcp.*", failure.cause)
            return Diagnostic(
                "remote-unreachable",
                f"cannot fetch {without_credentials(entry.value)}",
                entry.span(),
                notes=(without_credentials(reason[0]),) if reason else (),
                help="check the URL, its ref and your access to it",
            )
    return None
