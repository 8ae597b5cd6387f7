"""Learning a tree's Secret values from its sources, for when a render fails before showing them."""

from devloop.manifests.masking import secrets
from devloop.manifests.objects import walk
from devloop.render.scan.patches import patches
from devloop.render.scan.tree import Tree


def learn_secrets(tree: Tree) -> None:
    for place in tree.objects("Secret"):
        secrets.learn_object(place.value)
    for patch in patches(tree):
        aimed = patch.target is not None and patch.target.get("kind") == "Secret"
        for merge in patch.merges:
            if aimed or merge.get("kind") == "Secret":
                secrets.learn_object(merge.value)
        for operation in patch.operations if aimed else []:
            secrets.learn_object({"data": operation.get("value")})
    for owner in tree.kustomizations.values():
        configs = [config for config in owner.plugins if config.get("kind") == "SecretGenerator"]
        for generator in [*owner.select("secretGenerator.*"), *configs]:
            pairs = [v for _, v in walk(generator.get("literals")) if isinstance(v, str)]
            for reference in owner.references:
                place = reference.place
                if (
                    place.file is generator.file
                    and place.path[: len(generator.path)] == generator.path
                ):
                    text = (tree.states[reference.path].data or b"").decode(errors="replace")
                    secrets.learn([text])
                    pairs += text.splitlines() if reference.role == "env" else []
            secrets.learn(pair.split("=", 1)[-1].strip("\"'") for pair in pairs)
