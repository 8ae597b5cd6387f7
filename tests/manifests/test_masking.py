import asyncio
import base64
import json
import random
import string
import time
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from devloop.diagnostics import Diagnostic, Span
from devloop.manifests.masking.index import Index
from devloop.manifests.masking.registry import Secrets
from devloop.process.children import lines

VALUE = "Zq7MARKx9Kp2"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture
def secrets():
    return Secrets()


@pytest.mark.parametrize(
    "text",
    [
        "postgres://<u:pw>@localhost/db",
        "redis://<:pw>@cache:6379",
        "https://<u:p@ss>@host/a@b",
        "amqp://<u:ab/cd>@host",
        "git clone https://<ghp_4fK29sLq01>@host/repo",
        "http://host/?a=1&access_token=<abc>&b=2",
        "http://host/?X-Amz-Signature=<0fa3>",
        "helm template c --set a=1,db.password=<abc>,b=2",
        f"helm template c --set-string p=<{VALUE}> --set image.tag=4f2a9c1be7",
        "tool --password <abc> --verbose",
        "tool --client-secret='<a b>' --verbose",
        'local(["tool", "--api-key", "<abc>"])',
        "kubectl create secret generic s --from-literal=a='<b c>' '--from-literal=d=<e f>'",
        "PGPASSWORD=<abc> psql",
        "docker login -u me -p <abc> host",
        "echo <abc> | docker login --password-stdin",
        "mysql -uroot -p<abc> shop",
        "curl -u me:<abc> host",
        "curl -H 'Authorization: Bearer <abc>' host",
        '{"user": "me", "password": "<abc>"}',
        f'os.putenv("API_TOKEN", "<{VALUE}>")',
        'password = "<abc>"',
        f"apiKey: <{VALUE}>",
    ],
)
def test_credentials_are_known_by_their_context(secrets, text):
    pieces = text.replace(">", "<").split("<")
    expected = "".join("[hidden]" if index % 2 else piece for index, piece in enumerate(pieces))
    assert secrets.mask("".join(pieces)) == expected
    assert secrets.mask(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@host/repo",
        "oci://host:5000/app@sha256:0fa3",
        "docker run -p 8080:80 -u 1000:1000 -e MODE=debug app",
        "mkdir -p build",
        "docker build --secret id=npm,src=.npmrc .",
        "tool --password-file pw.txt --token $TOKEN --secret-name db",
        "invalid token: expired",
        "cache miss key=users request_id=4f2a9c1be7 max_tokens=100 passed=12",
        'local(["kubectl", "create", "secret", "generic"])',
        "kubectl create configmap c --from-literal=mode=debug",
        "existingSecret=db automountServiceAccountToken: false PWD=/home",
        'password=os.getenv("PW")',
    ],
)
def test_what_only_resembles_a_credential_stays(secrets, text):
    assert secrets.mask(text) == text


@pytest.mark.parametrize(
    "setting",
    [
        "DEBUG=true",
        "PORT=18080",
        "LOG_LEVEL=debug",
        "APP=registry.example.test:5000/shop/web:4f2a9c1be7",
        "CACHE=redis:7.2-alpine",
        "image.tag=4f2a9c1be7",
        "limits.memory=512Mi",
        "WHERE=eu-west-1",
        "API=http://api.shop.svc:8080/v1",
        "TOKEN_URL=https://login.example.test/oauth2/token",
        "auth.existingSecret=db-login",
        "pullPolicy=IfNotPresent",
        "GREETING=Hello there, world!",
        "auth.usePassword=false",
    ],
)
def test_ordinary_settings_stay(secrets, setting):
    key, _, value = setting.partition("=")
    secrets.learn_settings([(key, value)])
    assert secrets.mask(f"using {value} now") == f"using {value} now"


@pytest.mark.parametrize(
    ("key", "value", "part"),
    [
        ("P", VALUE, VALUE),
        ("P", "hunter22", "hunter22"),
        ("P", "open!sesame", "open!sesame"),
        ("auth.rootPassword", "swordfish", "swordfish"),
        ("STRIPE_SECRET_KEY", "plain-words", "plain-words"),
        ("DATABASE_URL", "postgres://u:sword%24fish@db/shop", "sword$fish"),
        ("HOOK", f"https://chat.example.test/services/{VALUE}", VALUE),
        ("config", f"[db]\nlogin {VALUE}\n", VALUE),
    ],
)
def test_secret_settings_are_hidden(secrets, key, value, part):
    secrets.learn_settings([(key, value)])
    assert secrets.mask(f"using {part} now") == "using [hidden] now"


def test_each_spelling_is_hidden(secrets):
    value = 'it\'s "<é>" & 9x/Kp2'
    secrets.learn([value])
    for spelling in (json.dumps(value)[1:-1], repr(value)[1:-1], quote_plus(value), encoded(value)):
        assert secrets.mask(f"a {spelling} b") == "a [hidden] b"
    for user in ("a", "ab", "abc"):
        assert len(secrets.mask(encoded(f"{user}:{value}")).replace("[hidden]", "")) <= 12


def test_the_parts_of_a_file_are_hidden(secrets):
    secrets.learn_entries([("db.ini", f"[db]\nhost = localhost\nlogin = {VALUE}\npassword=tiger")])
    assert secrets.mask(f"{VALUE} tiger localhost") == "[hidden] [hidden] localhost"


def test_values_that_overlap_leave_nothing(secrets):
    secrets.learn(["abc123def", "3def456ghi"])
    assert secrets.mask("<abc123def456ghi>") == "<[hidden]>"


def test_names_and_devloops_words_are_not_damaged(secrets):
    entries = {"DB_NAME": "orders", "PASSWORD": "resource", "A": "shop12", "TOKEN": "cache-main"}
    secrets.learn_entries(entries.items())
    secrets.spare(["cache-main-config"])
    found = Diagnostic(
        "bad-resource",
        "there is no resource named worker-ordres in shop12/orders.yaml or cache-main-config",
        Span(Path("Devfile.py"), 1, source='k8s_resource("orders")'),
        help="did you mean `worker-orders` or `orders`?",
    )
    masked = secrets.mask_diagnostic(found)
    assert (masked, masked.span.text) == (found, found.span.text)
    line = "pod/worker-orders read orders.yaml, db=orders"
    assert secrets.mask(line) == "pod/worker-orders read orders.yaml, db=[hidden]"
    assert secrets.mask_message("the resource ran `login resource`") == (
        "the resource ran `login [hidden]`"
    )


@pytest.mark.parametrize(
    "output",
    [
        "apiVersion: v1\ndata:\n  a: {b64}\nkind: Secret",
        "apiVersion: v1\nitems:\n- apiVersion: v1\n  data:\n    a: {b64}\n  kind: Secret",
        'kind: Secret\napiVersion: v1\ndata:\n  a: "{raw}"',
        "stringData:\n  a: |\n    one\n    {raw}\nkind: Secret",
        '{{\n  "apiVersion": "v1",\n  "data": {{\n    "a": "{b64}",\n    "b": "eA=="\n  }}\n}}',
        '{{"apiVersion":"v1","data":{{"a":"{b64}"}},"kind":"Secret"}}',
        '"note": "{{\\"kind\\":\\"Secret\\",\\"stringData\\":{{\\"a\\":\\"{raw}\\"}}}}"',
        "-----BEGIN PRIVATE KEY-----\n{b64}\n-----END PRIVATE KEY-----",
    ],
)
def test_a_printed_secret_is_hidden_and_learned(secrets, output):
    printed, text = secrets.follow_output(), output.format(raw=VALUE, b64=encoded(VALUE))
    shown = "\n".join(map(printed.mask, text.split("\n")))
    assert VALUE not in shown
    assert encoded(VALUE) not in shown
    assert secrets.mask(encoded(VALUE)) == "[hidden]"


def test_a_printed_config_map_stays(secrets):
    secret = "apiVersion: v1\ndata:\n  a: eA==\nkind: Secret\n"
    other = "apiVersion: v1\ndata:\n  a: info\n  b: '8080'\n  c: |\n    text\nkind: ConfigMap\ndone"
    shown = "\n".join(map(secrets.follow_output().mask, (secret + other).split("\n")))
    assert shown == secret.replace("eA==", "[hidden]") + other


def test_one_mention_of_a_secret_does_not_hide_the_rest_of_a_log(secrets):
    log = ['{"msg": "synced", "kind": "Secret"}', '{"data": {"user": "alice", "id": "4f2a9c1b"}}']
    assert list(map(secrets.follow_output().mask, log)) == log


def test_a_line_that_never_ends_is_not_cut_inside_a_value():
    async def chunks():
        yield b"." * 70_000 + b" " + VALUE[:6].encode()
        yield VALUE[6:].encode()

    async def read():
        return [line async for line in lines(chunks())]

    assert asyncio.run(read()) == ["." * 70_000 + " ", VALUE]


def test_the_index_finds_what_a_plain_search_finds():
    chance = random.Random(1)
    strings = {"".join(chance.choices("ab", k=chance.randint(5, 9))) for _ in range(60)}
    text, index = "".join(chance.choices("ab", k=500)), Index()
    for each in strings:
        index.add(each)
    expected = {(at, s) for s in strings for at in range(len(text)) if text.startswith(s, at)}
    assert set(index.find(text)) == expected


@pytest.mark.parametrize(
    "line", ["token=" * 10_000, "data:" + " " * 60_000 + "x"], ids=["keys", "gap"]
)
def test_a_long_repetitive_line_takes_no_time(secrets, line):
    began = time.process_time()
    secrets.mask(secrets.follow_output().mask(line))
    assert time.process_time() - began < 1


def test_many_values_are_all_kept_and_cost_a_line_no_time(secrets):
    def seconds():
        began = time.process_time()
        for number in range(5000):
            secrets.mask(f"GET /api/items/{number} 200 in 12 ms from 10.0.0.7 for a customer")
        return time.process_time() - began

    secrets.learn([VALUE])
    with_one, chance = seconds(), random.Random(1)
    secrets.learn("".join(chance.choices(string.ascii_letters, k=24)) for _ in range(30_000))
    assert seconds() < 5 * with_one
    assert secrets.mask(VALUE) == "[hidden]"
