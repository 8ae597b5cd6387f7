"""Which clusters devloop writes to."""

import json

from tests.support.project import eventually
from tests.support.samples import config_map

SNEAK = 'local("kubectl create configmap sneaked")\n'


def test_another_cluster_is_only_rendered_for(ns, project, put, golden):
    ns.log_in(cluster="prod", context="prod")
    put(config_map("a"))
    loop = project.up()
    golden("context-refused", loop.next("diagnostic", code="context-refused"))
    put(config_map("a", "2"))
    loop.until_rendered('"2"')
    assert len(loop.seen("diagnostic")) == 1
    assert [project.run(command).code for command in ("ci", "down", "diff")] == [1, 1, 2]
    assert ns.writes() == []

    project.write({"Devfile.py": 'allow_k8s_contexts("prod")\nk8s_yaml("all.yaml")'})
    eventually(lambda: ns.value("a") == "2")


def test_local_cannot_reach_a_refused_context(ns, project):
    ns.log_in(cluster="prod", context="prod")
    result = project.render(SNEAK)
    assert result.code == 1
    assert 'allow_k8s_contexts("prod")' in result.err
    project.render('import os\nos.system("kubectl --context prod create configmap sneaked")')
    project.render(
        'import os, subprocess\nsubprocess.run("kubectl create cm sneaked", shell=True, env={**os.environ})'
    )
    assert ns.names() == set()
    assert project.render('allow_k8s_contexts(["prod"])\n' + SNEAK).code == 0
    assert ns.names() == {"sneaked"}


def test_a_local_context_does_not_open_the_others(ns, project):
    config, prod = (
        ns.server.kubeconfig(ns.name),
        ns.server.kubeconfig(ns.name, cluster="prod", context="prod"),
    )
    for kind in ("contexts", "clusters"):
        config[kind] += prod[kind]
    (project.base / "kubeconfig").write_text(json.dumps(config))
    sneak = SNEAK.replace("kubectl", "kubectl --context prod")
    assert project.render(sneak).code == 1
    assert project.render('allow_k8s_contexts("prod")\n' + sneak).code == 0


def test_no_kubeconfig_means_no_cluster_even_inside_a_pod(ns, project, put, golden):
    del project.env["KUBECONFIG"]
    host, port = ns.server.url.removeprefix("https://").split(":")
    project.env |= {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    put(config_map("a"))
    golden("no-cluster", project.up().next("diagnostic", code="no-cluster"))
    assert "error[no-cluster]" in project.run("ci").err
    assert "127.0.0.1:1" in project.render(SNEAK).err


def test_the_context_is_pinned_for_the_loop_and_its_children(ns, project, put):
    put(config_map("a"))
    loop = project.up()
    loop.next("deployed")
    elsewhere = ns.server.kubeconfig(cluster="prod", context="prod")
    (project.base / "kubeconfig").write_text(json.dumps(elsewhere))
    project.write(
        {"Devfile.py": SNEAK + 'print(k8s_context(), k8s_namespace())\nk8s_yaml("all.yaml")'}
    )
    loop.next("log", text=f"test {ns.name}")
    assert ns.names() == {"a", "sneaked"}


def test_context_and_namespace_options(ns, project, put):
    ns.log_in(namespace="default")
    put(config_map("a"))
    assert project.run("ci", "--context", "tset").codes[-1] == "no-cluster"
    assert project.run("ci", "--context", "test", "--namespace", ns.name).code == 0
    assert ns.names() == {"a"}
    assert "Kubernetes v1." in project.run("doctor").out


def test_no_apply(ns, project, put):
    put(config_map("a"))
    loop = project.up("--no-apply")
    loop.next("rendered")
    assert loop.stays_quiet()
    assert ns.writes() == []


def test_a_user_with_rights_in_one_namespace_only(ns, project, put, golden):
    ns.log_in_with_rights_here_only(namespace="default")
    mine = [config_map(name, extra=f"  namespace: {ns.name}\n") for name in "ab"]
    put(*mine, config_map("c"))
    loop = project.up()
    golden("apply-refused", loop.next("diagnostic", code="apply-refused"))
    eventually(lambda: ns.names() == {"a", "b"})
    ns.change("DELETE", "configmaps/a")
    eventually(lambda: ns.value("a"))
    loop.stop()
    put(mine[0])
    assert project.run("ci").code == 0
    assert ns.names() == {"a"}
    assert project.run("down").code == 0
    assert ns.get("configmaps")["items"] == []


def test_a_known_name_behind_a_proxy_is_refused_with_the_reason(ns, project, put, golden):
    config = ns.server.kubeconfig(ns.name)
    config["clusters"][0]["cluster"]["proxy-url"] = "socks5://127.0.0.1:9"
    (project.base / "kubeconfig").write_text(json.dumps(config))
    put(config_map("a"))
    golden("context-refused.address", project.up().next("diagnostic", code="context-refused"))
    assert "proxy-url" in project.run("doctor").out


def test_a_cluster_with_no_way_in_for_images(ns, project):
    ns.log_in(cluster="microk8s-cluster")
    project.script("docker", 'echo "$@" >> calls')
    project.write(
        {
            "Devfile.py": 'custom_build("shop/web", "docker build", [])\n'
            'k8s_custom_deploy("x", "true", "true", [], image_deps=["shop/web"])'
        }
    )
    assert "microk8s enable registry" in project.run("ci").text
    assert not (project / "calls").exists()


def test_docker_is_asked_whose_daemon_it_talks_to(ns, project):
    ns.log_in(cluster="colima")
    project.script("docker", "echo unix:///home/me/.orbstack/run/docker.sock")
    project.write(
        {
            "Devfile.py": 'custom_build("shop/web", "true", [])\n'
            'k8s_custom_deploy("x", "true", "true", [], image_deps=["shop/web"])'
        }
    )
    assert "not the daemon of colima" in " ".join(project.run("ci").text.split())
