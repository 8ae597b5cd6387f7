import pytest

from tests.support.samples import config_map

CHART = {
    "Devfile.py": 'k8s_yaml(helm("chart", name="r", namespace="ns", values="dev.yaml", set=["b=2"]))',
    "dev.yaml": "a: dev\n",
    "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "chart/values.yaml": "a: default\n",
    "chart/templates/map.yaml": config_map(
        "{{ .Release.Name }}", "{{ .Values.a }}-{{ .Values.b }}"
    ),
    "chart/templates/tests/test.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {generateName: test-}",
    "chart/crds/crd.yaml": config_map("crd"),
}


@pytest.fixture(params=["helm-3.19.0", "helm-4.2.0"])
def chart(project, request):
    project.use(request.param)
    project.write(CHART)
    return project


def test_tilts_arguments(chart):
    crd, body = chart.render().objects
    assert (crd["metadata"]["name"], body["data"]) == ("crd", {"a": "dev-2"})
    assert body["metadata"] == {"name": "r", "namespace": "ns"}
    assert chart.render('k8s_yaml(helm("chart", skip_crds=True))').names == ["chart"]


def test_the_version_goes_through_the_chooser(chart):
    assert chart.render('helm("chart", min_version="3.10")').err == ""
    assert chart.render('helm("chart", version="3.14")').codes == ["version-mismatch"]


def test_errors_are_located(chart, golden):
    chart.edit("chart/templates/map.yaml", ".Values.b", ".Values.db.port")
    golden("helm-failed", chart.render().err)
    chart.edit("chart/templates/map.yaml", ".Values.db.port", "nosuch 1")
    assert "┌─ chart/templates/map.yaml:6:" in chart.render().err
    chart.write({"dev.yaml": "a: b\n c: d\n"})
    assert "┌─ dev.yaml:2:" in chart.render().err


def test_chart_values_and_local_subcharts_are_watched(chart):
    chart.write(
        {
            "sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
            "sub/templates/map.yaml": config_map("sub", "one"),
        }
    )
    (chart / "chart/charts").mkdir()
    (chart / "chart/charts/sub").symlink_to("../../sub")
    loop = chart.up()
    loop.next("rendered")
    chart.edit("dev.yaml", "dev", "edited")
    loop.until_rendered("edited-2")
    chart.edit("sub/templates/map.yaml", "one", "two")
    loop.until_rendered("two")
    chart.write({"chart/templates/new.yaml": config_map("brand-new")})
    loop.until_rendered("brand-new")


def test_a_template_that_yields_no_object(chart):
    chart.write({"chart/templates/odd.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {}"})
    assert "┌─ chart/templates/odd.yaml:1:1" in chart.render().err
