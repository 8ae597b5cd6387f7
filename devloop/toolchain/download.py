"""Installing a tool: the official release checked against its SHA-256, or else conda-forge's."""

import hashlib
import io
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from packaging.version import Version

from devloop.model.events import Downloading, Emit
from devloop.process import Scope
from devloop.toolchain import managed, releases
from devloop.toolchain.binary import Prober, Unusable
from devloop.toolchain.http import FetchFailed, fetch
from devloop.toolchain.versions import facts

_CONDA_CLIENTS = ("micromamba", "mamba", "conda")
_CONDA_TIMEOUT = 600


class DownloadFailed(Exception):
    pass


def install(
    tool: str, versions: Sequence[Version], scope: Scope, env: Mapping[str, str], emit: Emit
) -> tuple[Path, str]:
    """Install one of `versions`, which come best first. Returns it and where it came from."""
    official = next((v for v in versions if releases.has_binary(tool, v)), None)
    name = f"{tool} {official or versions[0]}"
    try:
        with managed.workspace() as workspace:
            binary = workspace / "unpacked" / tool
            binary.parent.mkdir()
            emit(Downloading(name))
            try:
                if official is None:
                    raise FetchFailed(f"{name} has no release for {releases.this_platform()}")
                binary.write_bytes(_official(tool, official, scope, env, emit))
                source = "its official release, SHA-256 verified"
            except FetchFailed as error:
                emit(Downloading(name))
                built = _from_conda(tool, versions, workspace, scope, env, str(error))
                shutil.copyfile(built, binary)
                source = f"conda-forge, because {error}"
            binary.chmod(0o755)
            found = Prober(use_disk=False).probe(tool, binary, scope, env).version or official
            if found is None or found not in versions:
                raise DownloadFailed(f"the download is {tool} {found}, not {name}")
            return managed.adopt(tool, found, binary), source
    except Unusable as error:
        raise DownloadFailed(f"the downloaded {name} is broken: {error}") from None
    except (OSError, tarfile.TarError, EOFError) as error:
        raise DownloadFailed(f"{name} cannot be installed: {error}") from None
    finally:
        emit(Downloading(name, finished=True))


def _official(
    tool: str, version: Version, scope: Scope, env: Mapping[str, str], emit: Emit
) -> bytes:
    asset = releases.asset(tool, version, env)
    rows = map(str.split, fetch(asset.checksums_url, scope).decode(errors="replace").splitlines())
    expected = next((row[0] for row in rows if row and row[1:] in ([], [asset.name])), None)
    if expected is None:
        raise FetchFailed(f"the release lists no checksum for {asset.name}")
    data = fetch(asset.url, scope, lambda *done: emit(Downloading(f"{tool} {version}", *done)))
    # Not FetchFailed: trying another source would hide a sign of tampering.
    if hashlib.sha256(data).hexdigest() != expected.lower():
        raise DownloadFailed(f"{asset.name} does not match its SHA-256 checksum, and was discarded")
    if not asset.name.endswith(".tar.gz"):
        return data
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for member in archive:
            if member.isfile() and PurePosixPath(member.name).name == tool:
                file = archive.extractfile(member)
                assert file
                return file.read()
    raise DownloadFailed(f"{asset.name} holds no {tool}")


def _from_conda(
    tool: str,
    versions: Sequence[Version],
    workspace: Path,
    scope: Scope,
    env: Mapping[str, str],
    why: str,
) -> Path:
    clients = (shutil.which(name, path=env.get("PATH", "")) for name in _CONDA_CLIENTS)
    client = next(filter(None, clients), None)
    if client is None:
        raise DownloadFailed(f"{why}; no micromamba, mamba or conda on PATH to try conda-forge")
    prefix = workspace / "conda"
    spec = f"{facts('releases')[tool]['conda']} {'|'.join(f'=={v}' for v in versions)}"
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    finished = scope.run(
        [client, "create", *options, "--prefix", prefix, spec],
        env={**env, "CONDA_REGISTER_ENVS": "false", "MAMBA_REGISTER_ENVS": "false"},
        timeout=_CONDA_TIMEOUT,
    )
    if finished.code:
        reason = finished.stderr.strip().rpartition("\n")[2][:200]
        raise DownloadFailed(f"{why}; conda-forge gave none either: {reason}")
    return prefix / "bin" / tool
