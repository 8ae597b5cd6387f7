from devloop.diagnostics import Diagnostic
from devloop.engine.store import Store
from devloop.model.events import Log, Reported, Resolved, ResourceStatus


class Follower:
    def __init__(self, store):
        self.events = []
        self.state = store.follow(self)

    def take(self, event):
        self.events.append(event)
        self.state.apply(event)

    def backlog(self):
        return None


def failure(message, resource="web"):
    return Diagnostic("command-failed", message, help="", resource=resource)


def test_a_snapshot_and_the_events_after_it_give_the_state():
    store = Store()
    store.publish(ResourceStatus("web", "starting"))
    store.publish(Log("one", "web/app"))
    store.report("owner", [failure("first")])
    late = Follower(store)
    store.publish(Log("two", "web"))
    store.report("owner", [failure("second")])
    assert late.state == store.state
    assert late.state.sequence == 3 + len(late.events) == 6
    assert [log.text for log in late.state.logs["web"]] == ["one", "two"]
    assert list(late.state.diagnostics.values()) == [failure("second")]


def test_a_diagnostic_is_announced_once_and_resolved_once():
    store = Store()
    follower = Follower(store)
    for diagnostics in ([failure("x")], [failure("x")], [], []):
        store.report("owner", diagnostics)
    assert list(map(type, follower.events)) == [Reported, Resolved]


def test_a_chatty_resource_pushes_out_only_its_own_lines():
    store = Store()
    store.publish(Log("the error", "quiet"))
    for number in range(3000):
        store.publish(Log(str(number), "chatty"))
    assert [log.text for log in store.state.logs["quiet"]] == ["the error"]
    assert store.state.logs["chatty"][0].text == "2000"


def test_text_is_masked_as_it_enters():
    store = Store()
    store.publish(Log("postgres://me:Zq7store9Kp2@db/shop", "web"))
    store.report("owner", [failure("cannot reach https://me:Zq7store9Kp2@example.test")])
    assert "Zq7store9Kp2" not in repr(store.state)
