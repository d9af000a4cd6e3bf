"""A brain's server on loopback, well and unwell."""

from contextlib import closing

import pytest

from tests.brain.support import TOKEN, Server, counts, flood, hang, trickle

FAILURES = {
    "HTTP 500": lambda request: request.answer(TOKEN, 500),
    "HTTP 401 Unauthorized; check AGENTSTATE_BRAIN_HTTP_TOKEN": lambda request: request.answer(
        b"", 401
    ),
    "no whole reply": hang,
    "no whole reply in": trickle,
    "over 4 MiB": flood,
    "is over 4 MiB": lambda request: request.answer(b"", **{"Content-Length": 1 << 40}),
    "not valid JSON": b'{"entries": [',
    "nested too deeply": b"[" * 100_000,
    "not a JSON object": [],
    "not a feed": {"error": "busy"},
    "needs lists": {"entries": {}},
    "over 10,000 entries": {"entries": [{}] * 10_001},
    "not valid HTTP": lambda request: request.wfile.write(f"{TOKEN}\r\n".encode()),
    "connection was closed": lambda request: None,
    "redirects more than": lambda request: request.answer(b"", 302, Location="/feed"),
}


def holds_token(box):
    files = (path for path in box.state_home.rglob("*") if path.is_file() and path.name != ".env")
    box.close()  # Reading the database's file would drop this process's locks on it.
    return any(TOKEN.encode() in path.read_bytes() for path in files)


def test_the_sample_reply_is_read_as_agentihooks_reads_it(box, feed, server):
    feed.write("ignored", "The server wins over the directory")
    assert feed.sync() == counts(added=3)
    assert server.requests == [("/feed", f"Bearer {TOKEN}")]
    assert box.sql(
        "SELECT key, severity, priority, round(expires_at - created_at) FROM broadcasts"
    ) == [
        ("hot-arcs", "info", 10, 7200),
        ("lockfile", "warning", 7, 3600),
        ("Operator Intent", "info", 5, 3600),
    ]


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_changes_nothing_and_recovery_tells_nobody_again(
    box, feed, server, monkeypatch, cause
):
    feed.sync()
    agent, rows = box.session(inline=True), box.sql("SELECT * FROM broadcasts")
    good, server.routes["/feed"] = server.routes["/feed"], FAILURES[cause]
    with monkeypatch.context() as patch:
        patch.setenv("BRAIN_HTTP_TIMEOUT", "0.2" if "no whole" in cause else "30")
        (error,) = feed.sync()["errors"]
    assert cause in error and error == feed.status().last_error
    assert box.sql("SELECT * FROM broadcasts") == rows
    assert not holds_token(box)
    server.routes["/feed"] = good
    assert feed.sync() == counts(kept=3)
    assert len(agent.read) == 1 and agent.prompt() == ""


def test_a_redirect_is_followed_within_the_server(feed, server):
    server.routes["/v2"] = server.routes["/feed"]
    server.routes["/feed"] = lambda request: request.answer(b"", 307, Location="/v2")
    assert feed.sync() == counts(added=3)
    assert server.requests[-1] == ("/v2", f"Bearer {TOKEN}")


def test_a_redirect_to_another_server_is_refused(feed, server):
    with closing(Server()) as other:
        target = f"{other.url}/feed"
        server.routes["/feed"] = lambda request: request.answer(b"", 302, Location=target)
        assert "redirects to another server" in feed.sync()["errors"][0]
        assert other.requests == []


def test_a_feed_that_repeats_the_token_does_not_store_it(box, feed, server):
    server.routes["/feed"] = {"entries": [{"id": TOKEN, "content": f"Use {TOKEN}"}]}
    feed.sync()
    assert feed.messages == ["[[token]]\nUse [token]"]
    assert not holds_token(box)


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("127.0.0.1:{port}", "", "not a web address"),
        ("file:///feed", "", "not a web address"),
        ("http://me:" + TOKEN + "@127.0.0.1:{port}", "", "use AGENTSTATE_BRAIN_HTTP_TOKEN"),
        ("http://127.0.0.1:{port}", TOKEN + "é", "HTTP cannot carry"),
    ],
)
def test_a_bad_address_or_token_is_named_but_not_quoted(feed, server, url, token, cause):
    feed.configure(BRAIN_URL=url.format(port=server.server_port), BRAIN_HTTP_TOKEN=token)
    assert cause in feed.sync()["errors"][0]
    assert TOKEN not in repr(feed.status()) and server.requests == []


def test_the_routers_token_stands_in(feed, server):
    feed.configure(BRAIN_URL=server.url + "/", KB_ROUTER_TOKEN="router")
    feed.sync()
    assert server.requests == [("/feed", "Bearer router")]


def test_one_bad_item_keeps_its_entry_while_others_publish(feed, server):
    server.routes["/feed"] = {"entries": [{"id": "a", "content": "Good"}]}
    feed.sync()
    server.routes["/feed"] = {"entries": [{"id": "a", "content": [1]}, {"id": 2, "content": "New"}]}
    assert "the content of 'a' is not text" in feed.sync()["errors"][0]
    assert feed.messages == ["[a]\nGood", "[2]\nNew"]


def test_the_signal_lasts_through_errors_until_the_server_ends_it(feed, server):
    feed.configure(BRAIN_URL=server.url, AMYGDALA_ENABLED="true", BRAIN_ENABLED="false")
    feed.sync()
    expected = ["[Primary database down]\n\nFailover is under way. Do not run migrations."]
    assert feed.messages == expected
    server.routes["/signal"] = {"detail": "restarting"}
    assert "not a signal" in feed.sync()["errors"][0]
    assert feed.messages == expected
    server.routes["/signal"] = {"active": False}
    assert feed.sync() == counts(removed=1)
