"""Where each tool's makers publish it, and for which machines."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from devloop.toolchain.versions import Range, facts, releases

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Asset:
    url: str
    checksums_url: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def this_platform() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}/{_ARCHITECTURES.get(machine, machine)}"


def has_binary(tool: str, version: Version) -> bool:
    platforms = facts("releases")[tool].get("platforms", {})
    return version in Range(platforms.get(this_platform(), ">=0"))


def nearest_with_binary(tool: str, version: Version) -> Version:
    """The next release that has one, since a later version breaks less than an earlier one."""
    available = [release for release in releases(tool) if has_binary(tool, release)]
    return next((release for release in available if release > version), available[-1])


def fitting(tool: str, ranges: list[Range]) -> list[Version]:
    """Releases in every range, newest first. Failing a known one, those that the ranges name."""
    known = releases(tool)
    # Every kustomize up to the newest known one is in the table.
    newest = known[-1] if tool == "kustomize" else Version("0")
    named = {version for versions in ranges for version in versions.named if version > newest}
    for candidates in (known, named):
        if found := [v for v in candidates if all(v in versions for versions in ranges)]:
            return sorted(found, reverse=True)
    return []


def asset(tool: str, version: Version, env: Mapping[str, str] = os.environ) -> Asset:
    site = env.get(f"DEVLOOP_{tool.upper()}_MIRROR") or facts("releases")[tool]["site"]
    site = site.rstrip("/")
    system, architecture = this_platform().split("/")
    if tool == "kubectl":
        url = f"{site}/v{version}/bin/{system}/{architecture}/kubectl"
        return Asset(url, f"{url}.sha256")
    if tool == "helm":
        url = f"{site}/helm-v{version}-{system}-{architecture}.tar.gz"
        return Asset(url, f"{url}.sha256sum")
    tag, name = f"kustomize%2Fv{version}", f"kustomize_v{version}_{system}_{architecture}.tar.gz"
    if version <= Version("3.2.0"):
        tag, name = f"v{version}", f"kustomize_{version}_{system}_{architecture}"
    elif version < Version("3.3.0"):
        name = f"kustomize_kustomize.v{version}_{system}_{architecture}"
    return Asset(f"{site}/{tag}/{name}", f"{site}/{tag}/checksums.txt")
