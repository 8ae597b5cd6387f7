"""Learning a tree's secrets from its sources, since a render may fail, or leave some of them out."""

from collections.abc import Iterator

from devloop.manifests.masking import secrets
from devloop.manifests.masking.env_files import decoded, entries_in
from devloop.manifests.objects import walk
from devloop.manifests.yaml_file import Place
from devloop.render.scan.patches import patches
from devloop.render.scan.tree import Kustomization, Reference, Tree, despite_resources


@despite_resources
def learn_inputs(tree: Tree) -> None:
    """What feeds generators and charts. Cheap enough to come before every build."""
    for owner in tree.kustomizations.values():
        configs = [config for config in owner.plugins if config.get("kind") == "SecretGenerator"]
        for generator in [*owner.select("secretGenerator.*"), *configs]:
            _learn_generator(tree, owner, generator)
        configs = [c for c in owner.plugins if c.get("kind") == "HelmChartInflationGenerator"]
        for chart in [*owner.select("helmCharts.*", "helmChartInflationGenerator.*"), *configs]:
            _learn_chart(owner, chart)
        for reference in owner.references:
            if reference.is_url:
                secrets.learn_credentials_in(reference.written)


def learn_secrets(tree: Tree) -> None:
    """The Secrets among resources and patches. A render that succeeds shows them sooner."""
    for place in tree.objects("Secret"):
        secrets.learn_object(place.value)
    for patch in patches(tree):
        aimed = patch.target is not None and patch.target.get("kind") == "Secret"
        for merge in patch.merges:
            if aimed or merge.get("kind") == "Secret":
                secrets.learn_object(merge.value)
        for operation in patch.operations if aimed else []:
            secrets.learn_object({"data": operation.get("value")})


def _learn_generator(tree: Tree, owner: Kustomization, generator: Place) -> None:
    for _, literal in walk(generator.get("literals")):
        if isinstance(literal, str):
            key, has_key, value = literal.partition("=")
            secrets.learn_entries([(key, value)] if has_key else [("", literal)])
    for reference in _named_by(owner, generator):
        secrets.keep_private(reference.path)
        state = tree.states.get(reference.path)
        text = decoded(state.data or b"") if state else ""
        key = reference.place.value.partition("=")[0].rpartition("/")[2]
        secrets.learn_entries(entries_in(text) if reference.role == "env" else [(key, text)])


def _learn_chart(owner: Kustomization, chart: Place) -> None:
    from devloop.render.helm_values import learn_values

    home = chart.get("chartHome") or owner.get("helmGlobals.chartHome") or "charts"
    folder = owner.folder / str(home) / str(chart.get("name") or chart.get("chartName"))
    files = [reference.path for reference in _named_by(owner, chart) if reference.role == "values"]
    learn_values(folder, files, inline=chart.get("valuesInline") or chart.get("valuesLocal"))


def _named_by(owner: Kustomization, entry: Place) -> Iterator[Reference]:
    for reference in owner.references:
        place = reference.place
        if place.file is entry.file and place.path[: len(entry.path)] == entry.path:
            yield reference
