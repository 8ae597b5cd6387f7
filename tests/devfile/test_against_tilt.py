"""Realistic Tiltfiles give the same objects in Tilt and in devloop, under both file names."""

from pathlib import Path

import pytest

from tests.support.samples import APP, config_map
from tests.support.tilt import comparable, run_tilt, tilt_objects

SHOP = Path(__file__).parents[2] / "examples/shop"
FILES = {
    "app/web.yaml": APP["app/web.yaml"],
    "k8s/a.yaml": config_map("a", extra="  labels: {tier: back}\n"),
    "k8s/b.yaml": config_map("b") + "---\n" + config_map("c"),
    "k8s/notes.txt": "not a manifest",
    "tilt_config.json": '{"replicas": "3", "teams": ["red"]}',
    "services.json": '{"services": [{"name": "cart", "port": 80}, {"name": "pay", "port": 81}]}',
    "chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
    "chart/values.yaml": "level: info\n",
    "chart/templates/a.yaml": config_map("{{ .Release.Name }}", "{{ .Values.level }}"),
    "lib/objects.star": """
        HERE = os.getcwd()
        def config_map(name, **data):
            text = {k: v if type(v) == "string" else str(v) for k, v in data.items()}
            metadata = {"name": name}
            return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": text}
        def add(name, **data):
            k8s_yaml(encode_yaml(config_map(name, **data)))
        """,
    "services/cart/Tiltfile": 'k8s_yaml("cart.yaml")',
    "services/cart/cart.yaml": config_map("cart"),
    "company/labels/Tiltfile": """
        def labelled(yaml, labels):
            objects = read_yaml_stream(yaml) if type(yaml) == "string" else decode_yaml_stream(yaml)
            for body in objects:
                body["metadata"].setdefault("labels", {}).update(labels)
            return encode_yaml_stream(objects)
        """,
}
TILTFILES = {
    "overlay": """
        version_settings(constraint=">=0.30.0 <1.0.0")
        analytics_settings(enable=False)
        watch_settings(ignore=["*.md"])
        k8s_yaml(kustomize("overlays/dev"))
        """,
    "folder": """
        k8s_yaml([path for path in listdir("k8s") if os.path.basename(path).endswith(".yaml")])
        """,
    "settings": """
        load("lib/objects.star", "add")
        config.define_string("replicas")
        config.define_bool("debug")
        config.define_string_list("teams", args=True)
        cfg = config.parse()
        web = read_yaml("app/web.yaml")
        web["spec"]["replicas"] = int(cfg.get("replicas", "1"))
        k8s_yaml(encode_yaml(web))
        add("settings", teams=",".join(cfg["teams"]), debug=cfg.get("debug", False))
        """,
    "filter": """
        labelled, rest = filter_yaml([kustomize("overlays/dev"), "k8s/a.yaml"], {"tier": "back"})
        none, _ = filter_yaml(rest, labels={"app": "web"}, kind="Deployment")
        maps, _ = filter_yaml([rest, "k8s/b.yaml"], kind="configmap", name="pages|^c$")
        k8s_yaml([labelled, maps] + ([none] if none else []))
        """,
    "rewrite": """
        objects = decode_yaml_stream(kustomize("base"))
        for body in objects:
            if body["kind"] == "Deployment":
                for index, container in enumerate(body["spec"]["template"]["spec"]["containers"]):
                    container["env"] = [{"name": "INDEX_%d" % index, "value": "on"}]
        k8s_yaml(encode_yaml_stream(objects))
        """,
    "monorepo": """
        load("lib/objects.star", "HERE", make="add")
        for name in ["cart", "absent"]:
            path = os.path.join("services", name, "Tiltfile")
            if os.path.exists(path):
                include(path)
        make("paths", lib=os.path.relpath(HERE), up=os.path.dirname("a"), odd=os.path.join("a", "/b"))
        """,
    "template": """
        os.putenv("GREETING", os.getenv("GREETING", "it's on"))
        greeting = str(local("printf %s \\"$GREETING\\" " + shlex.quote("; no"), quiet=True))
        text = str(read_file("k8s/a.yaml")).replace('"1"', encode_json(greeting))
        k8s_yaml(blob(text))
        """,
    "generated": """
        objects = load_dynamic("lib/objects.star")
        services = [struct(**each) for each in read_json("services.json")["services"]]
        for service in services:
            url = "http://{}:{port}".format(service.name, port=service.port)
            objects["add"](service.name, url=url, ports=[service.port], json=encode_json({"u": url}))
        """,
    "chart": """
        level = read_yaml("local.yaml", default={}).get("level", "debug")
        k8s_yaml(helm("chart", name="shop", namespace="dev", set=["level=" + level]))
        """,
    "extension": """
        v1alpha1.extension_repo(name="default", url="file://" + os.path.abspath("company"))
        load("ext://labels", "labelled")
        k8s_yaml([labelled("k8s/a.yaml", {"team": "red"}), labelled(kustomize("base"), {"v": "1.0"})])
        """,
}


@pytest.mark.parametrize("name", TILTFILES)
def test_the_same_objects(project, name):
    project.use("kustomize", "helm")
    project.copy(SHOP)
    project.write({**FILES, "Tiltfile": TILTFILES[name]})
    arguments = ["--", "--debug", "blue", "green"] if name == "settings" else []
    expected = tilt_objects(run_tilt(project, *arguments))
    assert expected
    assert comparable(project.run("render", *arguments).objects) == expected
    (project / "Tiltfile").rename(project / "Devfile.py")
    assert comparable(project.run("render", *arguments).objects) == expected
