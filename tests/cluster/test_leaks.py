"""Each source of a secret and each way out, through `devloop ci` as text and as JSON."""

import base64

import pytest

from tests.support.samples import config_map

VALUE = "Zq7MARKx9Kp2"
ENCODED = base64.b64encode(VALUE.encode()).decode()
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: %s\n"
CREATE = "kubectl create secret generic s --from-file=pw --dry-run=client"
DOTENV = 'load("ext://dotenv", "dotenv")\ndotenv(verbose=True, showValues=True)\n'
CHART = {
    "c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n",
    "c/values.yaml": "{}",
    "c/templates/s.yaml": SECRET % "{{ .Values.p }}",
}
FAILING_CHART = CHART | {"c/templates/check.yaml": '{{ fail (print "bad " .Values.p) }}'}


def env_file(content, then=""):
    return {
        "Devfile.py": f'k8s_yaml(kustomize("k"))\n{then}',
        "k/kustomization.yaml": "secretGenerator:\n- name: s\n  envs: [vars]\n",
        "k/vars": content,
    }


def resource(command, more=""):
    return {"pw": VALUE, "Devfile.py": f'local_resource("x", {command!r}{more})'}


def values(content):
    return {"v.yaml": content, "Devfile.py": 'k8s_yaml(helm("c", values=["v.yaml"]))'}


LEAKS = {
    "env file with a colon": env_file(f"P: {VALUE}\n"),
    "env file with a space": env_file(f"export P {VALUE}\n"),
    "env file with a stray line": env_file(f"P=\n{VALUE}\n", 'local("cat k/vars")'),
    "env file with quotes": env_file(f'P="{VALUE}" # note\n', f'local("echo {VALUE}")'),
    "env file with a comment": env_file(f"# OLD={VALUE}\nP=1\n", 'local("cat k/vars")'),
    "env file in UTF-16": env_file(f"P={VALUE}\n".encode("utf-16")),
    "dotenv": {".env": f"P={VALUE}", "Devfile.py": DOTENV + 'local("echo " + os.getenv("P"))'},
    "dotenv in an exception": {".env": f"P={VALUE}", "Devfile.py": DOTENV + 'int(os.getenv("P"))'},
    "link": resource("true", f', links=["postgres://u:{VALUE}@db", "http://a/?token={VALUE}"]'),
    "command's own output": resource(f"echo --password {VALUE} | cut -c 12-; false"),
    "command's environment": resource("echo $TOKEN", f', env={{"TOKEN": "{VALUE}"}}'),
    "colours in the value": resource(f"echo --token={VALUE} | grep --color=always x9; false"),
    "printed as YAML": resource(f"{CREATE} -o yaml; cat pw; false"),
    "printed as JSON": resource(f"{CREATE} -o json | tr -d '\\n'"),
    "printed by a server": resource("", f', serve_cmd="{CREATE} -o json; false"'),
    "printed by a quiet local()": {
        "pw": VALUE,
        "Devfile.py": f'local("{CREATE} -o yaml >&2; false", quiet=True)',
    },
    "printed by the Devfile": {
        "s.yaml": SECRET % VALUE,
        "Devfile.py": 'print(read_yaml("s.yaml")["stringData"]["p"])',
    },
    "echo of --set": CHART | {"Devfile.py": f'k8s_yaml(local("helm template c --set p={VALUE}"))'},
    "values that are not YAML": CHART | values(f"p: {VALUE}: x\n"),
    "values in a failure": FAILING_CHART | values(f"p: {VALUE}\n"),
    "set in a failure": FAILING_CHART | {"Devfile.py": f'helm("c", set=["p={VALUE}"])'},
    "set with a comma": CHART | {"Devfile.py": f'helm("c", set=["password=a,{VALUE}"])'},
    "set in a syntax error": {"Devfile.py": f'helm("c", set=["p={VALUE}"]'},
    "valuesInline": FAILING_CHART
    | {
        "Devfile.py": 'kustomize(".", flags=["--enable-helm"])',
        "kustomization.yaml": "helmGlobals: {chartHome: .}\n"
        f"helmCharts:\n- name: c\n  valuesInline: {{p: {VALUE}}}",
    },
}


@pytest.mark.parametrize("name", LEAKS)
def test_no_output_shows_the_value(ns, project, name):
    project.use("kustomize", "kubectl", "helm-3.19.0")
    project.write(LEAKS[name])
    for result in (project.run("ci"), project.run("ci", "--json")):
        assert result.code in (0, 1), result.text
        assert "MARK" not in result.text
        assert ENCODED not in result.text


def test_a_word_that_a_chart_puts_in_a_secret_is_hidden_though_the_render_fails(project):
    project.use("helm-3.19.0")
    project.write(FAILING_CHART | values("p: swordfish\n"))
    assert "helm failed: bad [hidden]" in project.render().err


def test_a_malformed_line_is_in_neither_the_rejection_nor_the_diff(ns, project):
    project.write(env_file("A=1\n"))
    loop = project.up()
    loop.next("deployed")
    project.write({"k/vars": "A=1\nP: q7z\n"})
    loop.next("diagnostic", "NAME=value", code="apply-rejected")
    assert loop.seen("rendered", "data[hidden]")
    assert "q7z" not in loop.transcript


def test_a_word_in_a_secret_leaves_names_alone(project):
    project.write(env_file("DB_NAME=orders\n", 'local_resource("worker-orders", "true")'))
    assert "did you mean `worker-orders`?" in project.run("ci", "worker-ordres").text


def test_a_word_in_a_secret_leaves_the_servers_words_alone(ns, project, put):
    put(SECRET % "schema", config_map("a", extra="  lables: {a: b}\n"))
    assert "did you mean `labels`?" in project.run("ci").text


def test_ordinary_dotenv_values_stay_in_logs(project):
    devfile = DOTENV + 'local("echo $LEVEL $PORT $APP $DB_PASSWORD")'
    settings = "LEVEL=debug\nPORT=18080\nAPP=shop/web:1.2\nDB_PASSWORD=swordfish"
    project.write({".env": settings})
    assert "│ debug 18080 shop/web:1.2 [hidden]\n" in project.render(devfile).err
