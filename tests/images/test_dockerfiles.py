from pathlib import Path

import pytest

from devloop.images.delivery import choose_delivery
from devloop.images.dockerfile import images_named, with_bases
from devloop.images.failures import explain_build
from devloop.model.destination import Destination
from devloop.model.images import DockerBuild, Image, Registry, Tree

DOCKERFILE = """\
ARG BASE=old
FROM --platform=linux/amd64 ${BASE}:1 AS first
RUN <<END
FROM nothing
END
from \\
  # a comment
  first
COPY --from=tools /a /b
RUN --mount=type=bind,from=data,target=/d make
"""
BUILD = DockerBuild(Tree(Path("web")), DOCKERFILE, Path("Dockerfile"), (("BASE", "base"),))
IMAGE = Image("team/web", BUILD)


def test_the_images_that_a_dockerfile_names():
    assert [each.reference for each in images_named(BUILD)] == ["base:1", "tools", "data"]
    expected = DOCKERFILE.replace("${BASE}:1", "b:2").replace("from=data", "from=d:2")
    assert with_bases(BUILD, {"base:1": "b:2", "data": "d:2"}.get) == expected


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("Step 4/6 : from first\nStep 5/6 : COPY --from=tools /a /b\nCOPY failed", 9),
        ("Error response from daemon: dockerfile parse error line 6: unknown instruction", 6),
        ("ERROR: failed to solve: dockerfile parse error on line 2: unknown flag", 2),
        ("------\nDockerfile:10\n--------------------\n  10 | >>> RUN make\nERROR: failed", 10),
        ("------\n > [stage-1 2/3] COPY --from=tools /a /b:\n------\nfailed to compute", 9),
    ],
)
def test_the_failed_line(output, line):
    assert explain_build(IMAGE, BUILD, output).span.line == line


@pytest.mark.parametrize(
    ("cluster", "hosting", "default", "command", "name"),
    [
        (
            "kind-a",
            "host: h:1\nhostFromContainerRuntime: in:2",
            None,
            "docker push",
            "in:2/team_web:t",
        ),
        ("any", "host: h:1", Registry("r.example"), "docker push", "h:1/team_web:t"),
        ("any", "", Registry("r.example", single_name="me"), "docker push", "r.example/me:web-t"),
        ("kind-a", "", None, "kind load docker-image --name=a", "team/web:t"),
        ("k3d-a", "", None, "k3d image import --cluster=a", "team/web:t"),
        ("minikube", "", None, "minikube image load --profile=minikube", "team/web:t"),
        ("docker-desktop", "", None, "", "team/web:t"),
        ("any", "a: b: c", None, "docker push", "team/web:t"),
    ],
)
def test_delivery(monkeypatch, cluster, hosting, default, command, name):
    monkeypatch.delenv("MINIKUBE_ACTIVE_DOCKERD", raising=False)
    delivery = choose_delivery(Destination(cluster, "c", Path("kubectl"), hosting), default)
    assert " ".join(delivery.command) == command
    assert delivery.cluster_name(delivery.local_name(IMAGE, "t")) == name
