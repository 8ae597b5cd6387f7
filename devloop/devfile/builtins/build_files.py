"""Which files a build may see: .dockerignore, `ignore=` and `only=`."""

import os
from collections.abc import Sequence
from pathlib import Path

from devloop.devfile.builtin import context, refuse
from devloop.model.globs import literal
from devloop.model.ignore_rules import Rules, rules_in_file, rules_of
from devloop.model.images import SourceTree


def context_of(
    root: Path, dockerfile: Path | None, ignore: Sequence[str], only: Sequence[str]
) -> tuple[SourceTree, bool]:
    """And whether Docker, given the folder, would see more than that."""
    filters = [_argument(root, ignore), _all_but(root, only)]
    files = (*([Path(f"{dockerfile}.dockerignore")] if dockerfile else []), root / ".dockerignore")
    own = _file(files[0], root) if dockerfile else None
    if own is None:
        dockers = _file(files[-1], root) or Rules()
    else:
        # Docker gets the Dockerfile on stdin, and would heed a .dockerignore that it found.
        dockers = Rules()
        filters += [own, rules_of(root, [".dockerignore"])]
    filters.append(_output_in(SourceTree(root, (dockers, *filters))))
    return SourceTree(root, tuple(filter(None, (dockers, *filters))), files), any(filters)


def dep_of(root: Path, ignore: Sequence[str]) -> SourceTree:
    file = root / ".dockerignore"
    from_file = _file(file, root) if root.is_dir() else None
    return SourceTree(root, tuple(filter(None, (from_file, _argument(root, ignore)))), (file,))


def _file(path: Path, root: Path) -> Rules | None:
    data = context().read(path)
    return None if data is None else rules_in_file(path, data, root, confined=True)


def _argument(root: Path, ignore: Sequence[str]) -> Rules:
    return rules_of(root, ignore, context().site().argument("ignore")) if ignore else Rules()


def _all_but(root: Path, kept: Sequence[str]) -> Rules:
    if any("*" in path for path in kept):
        fix = "name the files and folders, or `ignore`"
        refuse("only", "`only` takes paths, not patterns", fix)
    inside = [os.path.relpath(root / path, root) for path in kept]
    if not kept or "." in inside:
        return Rules()
    return rules_of(root, ["*", *(f"!{literal(path)}" for path in inside)])


def _output_in(tree: SourceTree) -> Rules:
    """The file of `-o` holds the values of Secrets, and so does each draft of it."""
    output, real_root = context().session.settings.output, tree.root.resolve()
    if not output or real_root not in output.parents:
        return Rules()
    inside = output.relative_to(real_root)
    if tree.leaves_out((tree.root / inside).parent, True):
        return Rules()
    drafts = f"{literal(str(inside.parent))}/.devloop-*.tmp"
    # A leading `!` or `#` must not be taken for syntax.
    names = (literal(str(inside)), drafts)
    return rules_of(tree.root, ["\\" * name.startswith(("!", "#")) + name for name in names])
