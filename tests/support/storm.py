"""Random saves and branch switches under a running loop."""

import time

from tests.support.samples import config_map
from tests.support.servers import commit, git


def storm(project, chance, saves):
    """Returns the loop. Paths have spaces and other scripts in them, as real ones do."""
    files = {f"app/größe {number}/m.yaml": config_map(f"c{number}") for number in range(6)}

    def kustomization():
        chosen = [name.removeprefix("app/") for name in files if chance.random() < 0.7]
        return f"resources: {chosen}\nconfigMapGenerator: [{{name: env, envs: [a.env]}}]\n"

    project.write({"Devfile.py": 'k8s_yaml(kustomize("app"))'})
    for branch in ("main", "other"):
        commit(
            project.root,
            files | {"app/kustomization.yaml": kustomization(), "app/a.env": f"A={branch}"},
        )
        git(project.root, "switch", "--force-create", "other")
    loop = project.up()
    loop.next("rendered")
    for step in range(saves):
        name = chance.choice([*files, "app/kustomization.yaml", "app/a.env"])
        text = kustomization() if "kustomization" in name else f"A={step}"
        text = files[name].replace('"1"', f'"{step}"') if name in files else text
        path, way = project / name, chance.random()
        if way < 0.05:
            git(project.root, "switch", "--force", chance.choice(["main", "other"]))
        elif way < 0.4:
            (project / "temporary").write_text(text)
            (project / "temporary").replace(path)
        else:
            if way < 0.5:
                path.write_text("broken: [") if way < 0.45 else path.unlink()
                time.sleep(chance.random() * 0.05)
            path.write_text(text)
        time.sleep(chance.choice([0, 0, 0.002, 0.01, 0.06]))
    return loop
