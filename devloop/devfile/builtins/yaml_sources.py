"""kustomize(), helm() and k8s_yaml()."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from devloop.devfile.blob import Blob, source_of
from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.diagnostics.call_site import CallSite
from devloop.render.kustomize import KustomizeSource, Options
from devloop.render.source import FileSource, Source
from devloop.render.versions.production import Target
from devloop.toolchain.choice import Need, Request, flag_needs
from devloop.toolchain.versions import Range

PathLike = str | os.PathLike[str]
Yaml = PathLike | Blob


@dataclass
class Registered:
    # Each with its `allow_duplicates`.
    sources: list[tuple[Source, bool]] = field(default_factory=list)
    calls: list[tuple[CallSite, list[Source]]] = field(default_factory=list)


@builtin
def kustomize(
    path: PathLike | None = None,
    kustomize_bin: PathLike | None = None,
    flags: Sequence[str] = (),
    *,
    paths: PathLike | None = None,
    min_version: str | None = None,
    version: str | None = None,
    deployed_by: str | None = None,
    fallback: bool = True,
    preprocess: Sequence[Callable[[Path, str], str]] = (),
) -> Blob:
    """Render a kustomization with the first kustomize that fits. Returns before it has finished."""
    current, folder = context(), paths if path is None else path
    if folder is None or (path is not None and paths is not None):
        refuse("paths", "kustomize() takes one folder", 'write kustomize("overlays/dev")')
    call = current.call()
    needs = _declared(min_version, version)
    needs += flag_needs(list(flags), lambda: call.site.argument("flags", 2))
    given = current.path(kustomize_bin) if kustomize_bin else None
    options = Options(
        current.path(folder),
        Request("kustomize", tuple(needs), given, fallback),
        tuple(flags),
        _target(deployed_by),
    )
    if preprocess:
        options = replace(options, preprocess=_Pipeline(preprocess))
    source = KustomizeSource(call, options, current.session.renderer)
    if preprocess:
        # These functions are part of the Devfile, and may depend on how far it has run.
        current.read_sources.add(source)
    current.start(source, here=bool(preprocess))
    if preprocess and source.tree and not source.future.exception():
        for step in preprocess:
            getattr(step, "finish", lambda: None)()
    return Blob(current, source, source.title)


@builtin
def helm(
    paths: PathLike,
    name: str = "",
    namespace: str = "",
    values: PathLike | Sequence[PathLike] = (),
    set: str | Sequence[str] = (),
    kube_version: str = "",
    skip_crds: bool = False,
    *,
    min_version: str | None = None,
    version: str | None = None,
) -> Blob:
    """Run `helm template` on a local chart."""
    from devloop.render.helm import HelmOptions, HelmSource

    current = context()
    options = HelmOptions(
        current.path(paths),
        Request("helm", tuple(_declared(min_version, version))),
        name,
        namespace,
        tuple(map(current.path, as_list(values))),
        tuple(as_list(set)),
        kube_version,
        skip_crds,
    )
    source = HelmSource(current.call(), options, current.session.renderer)
    current.start(source)
    return Blob(current, source, source.title)


@builtin
def k8s_yaml(yaml: Yaml | Sequence[Yaml], allow_duplicates: bool = False) -> None:
    """Add objects to the project. A string is a file's path, and a Blob is YAML text."""
    registered, sources = context().state(Registered), sources_of(yaml)
    registered.sources += [(source, allow_duplicates) for source in sources]
    registered.calls.append((context().site(), sources))


def sources_of(yaml: Yaml | Sequence[Yaml]) -> list[Source]:
    current, found = context(), []
    for item in as_list(yaml):
        if isinstance(item, Blob):
            found.append(source_of(item, current))
            continue
        if "\n" in os.fspath(item):
            refuse("yaml", "a string here is a file's path", "wrap YAML text in blob()", 0)
        found.append(FileSource(current.call(), current.path(item)))
        current.start(found[-1])
    return found


def _declared(min_version: str | None, version: str | None) -> list[Need]:
    site, needs = context().site(), []
    readers: Mapping[str, tuple[str | None, Callable[[str], Range], str]] = {
        "min_version": (min_version, Range.at_least, '"5.1" or "v5.1.0"'),
        "version": (version, Range.matching, '"5.4.3", "5.4" or ">=5.1,<5.8"'),
    }
    for name, (text, read, examples) in readers.items():
        try:
            if text is not None:
                where = functools.partial(site.argument, name)
                needs.append(Need("declared", name, read(text), where))
        except ValueError:
            refuse(name, f"`{text}` is not a valid {name}", f"write it like {examples}")
    return needs


def _target(deployed_by: str | None) -> Target | None:
    try:
        return Target.parse(deployed_by) if deployed_by else None
    except ValueError:
        fix = 'write it like "flux@2.1", "argocd@2.8" or "5.4.3"'
        refuse("deployed_by", f"`{deployed_by}` names no known deployer", fix)


class _Pipeline:
    def __init__(self, steps: Sequence[Callable[[Path, str], str]]) -> None:
        self._steps, self._context = steps, context()

    def __call__(self, path: Path, text: str) -> str:
        was_inside, self._context.in_builtin = self._context.in_builtin, False
        try:
            for step in self._steps:
                if not isinstance(text := step(path, text), str):
                    message = f"a preprocess function returned {type(text).__name__}"
                    refuse("preprocess", message, "return the file's text, changed or not")
            return text
        finally:
            self._context.in_builtin = was_inside
