from pathlib import Path

import pytest

from devloop.images.dockerfile import images_named, with_bases
from devloop.images.failures import explain_build
from devloop.model.images import DockerBuild, Image, SourceTree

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
BUILD = DockerBuild(SourceTree(Path("web")), DOCKERFILE, Path("Dockerfile"), (("BASE", "base"),))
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
