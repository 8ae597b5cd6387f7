"""A failed build as the rules see it, and the list of rules."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from devloop.diagnostics import Diagnostic, nearest
from devloop.manifests.yaml_file import Place
from devloop.render.scan.patches import Patch, patches_of
from devloop.render.scan.tree import Kustomization, Reference, Tree
from devloop.toolchain.choice import Choice


@dataclass(frozen=True)
class Failure:
    tree: Tree
    choice: Choice
    flags: tuple[str, ...]
    stderr: str
    cause: str
    innermost: Kustomization

    @property
    def suspects(self) -> list[Kustomization]:
        """The innermost first. Old versions do not name it, so the others follow."""
        return list(dict.fromkeys([self.innermost, *reversed(self.tree.kustomizations.values())]))

    def select(self, *patterns: str) -> Iterator[Place]:
        return (place for suspect in self.suspects for place in suspect.select(*patterns))

    def references(self) -> Iterator[tuple[Kustomization, Reference]]:
        return ((owner, r) for owner in self.suspects for r in owner.references)

    def patches(self) -> Iterator[Patch]:
        return (patch for owner in self.suspects for patch in patches_of(self.tree, owner))


Rule: TypeAlias = Callable[[Failure, re.Match[str]], Diagnostic | None]


class Rules(list[tuple[str, Rule]]):
    """Each is tried if its pattern occurs in the cause, and returns None if it finds no place."""

    def on(self, pattern: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.append((pattern, rule))
            return rule

        return register


def did_you_mean(word: object, choices: object, otherwise: str) -> str:
    names = [str(choice) for choice in choices] if isinstance(choices, list | dict | set) else []
    guess = nearest(str(word), sorted(names))
    return f"did you mean `{guess}`?" if guess else otherwise
