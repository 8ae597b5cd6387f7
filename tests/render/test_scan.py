from devloop.render.scan.scanner import Surroundings, scan
from devloop.watch.inputs import Inputs

KUSTOMIZATION = """
Resources: [r.yaml, base]
components: [component]
crds: [crd.json]
configurations: [conf.yaml]
openapi: {path: schema.json}
patches: [{path: p1.yaml}, {patch: "a: b"}]
patchesJson6902: [{path: p2.yaml}]
patchesStrategicMerge: [p3.yaml, "kind: A\\nmetadata: {}"]
replacements: [{path: replace.yaml}]
configMapGenerator: [&shared {files: [f1, key=f2], envs: [e1], env: e2}]
secretGenerator: [{<<: *shared, files: [f3]}]
transformers: [transformers, "apiVersion: builtin\\nkind: PatchTransformer\\npath: p4.yaml"]
helmGlobals: {chartHome: home}
helmCharts: [{name: web, version: 1.0.0, valuesFile: v1.yaml, additionalValuesFiles: [v2.yaml]}]
fromTheFuture: {source: future.txt}
"""
NAMED = """r.yaml base component crd.json conf.yaml schema.json p1.yaml p2.yaml p3.yaml p4.yaml p5.yaml
replace.yaml f1 f2 f3 e1 e2 v1.yaml v2.yaml future.txt transformers transformers/patch.yaml"""


def test_every_field_that_names_a_file_whether_or_not_it_exists(project):
    project.write(
        {
            "kustomization.yaml": KUSTOMIZATION,
            "transformers/kustomization.yaml": "resources: [patch.yaml]",
            "transformers/patch.yaml": "apiVersion: builtin\nkind: PatchTransformer\npath: p5.yaml",
        }
    )
    tree = scan(project.root, Surroundings(Inputs(), {}, fetch=None))
    found = {str(path.relative_to(project.root)) for path in tree.states}
    assert {name for name in found if "ustomization" not in name} == {".", *NAMED.split()}
    assert {"kustomization.yml", "Kustomization"} < found
    assert set(tree.opaque) == {project / "home/web", project / "home/web-1.0.0"}
