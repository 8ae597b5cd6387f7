"""The real programs that the tests run, installed once from conda-forge."""

import asyncio
import functools
import os
import shutil
from pathlib import Path

import platformdirs
import pytest
import rattler
from filelock import FileLock

FOLDER = platformdirs.user_cache_path("devloop-tests")
PACKAGES = {
    "kubectl": "kubernetes-client",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
}
NEWEST = {
    "kustomize": "5.8.1",
    "kubernetes-client": "1.34.3",
    "kubernetes-helm": "3.19.0",
    "kubernetes-server": "1.34.3",
    "etcd": "3.4.16",
    "micromamba": "2.9.0",
    "tilt": "0.36.3",
}


def unavailable(reason):
    """Skip on a developer's machine, but never let CI pass without the tool."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@functools.cache
def binary(spec):
    """The path of `kustomize`, or of `kubectl-1.17.5`."""
    name, _, version = spec.rpartition("-") if spec[-1].isdigit() else (spec, "", "")
    package = PACKAGES.get(name, name)
    version = version or NEWEST[package]
    prefix = FOLDER / f"{package}-{version}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            try:
                asyncio.run(_install(f"{package}={version}", prefix))
            except rattler.exceptions.SolverError as error:
                unavailable(f"conda-forge has no {package} {version} for this machine: {error}")
            (prefix / "installed").touch()
    return prefix / "bin" / name


def system_program(name):
    return Path(shutil.which(name) or unavailable(f"{name} is not installed"))


async def _install(spec, prefix):
    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
