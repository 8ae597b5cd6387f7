import os
import random

from tests.support.project import eventually
from tests.support.storm import storm


def test_after_a_storm_the_cluster_is_a_fresh_builds(ns, project):
    storm(project, random.Random(3), int(os.environ.get("STRESS_SAVES", "150")))

    def contents(objects):
        named = {body["metadata"]["name"]: body["data"] for body in objects}
        return {name: data for name, data in named.items() if not name.startswith("devloop-")}

    expected = contents(project.build("app").objects)
    eventually(lambda: contents(ns.get("configmaps")["items"]) == expected)
