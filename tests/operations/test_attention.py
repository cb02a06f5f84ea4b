"""What waits for the person stays listed until they have seen it."""


def waiting(server, session):
    items = server.get("/attention", limit=500)["items"]
    return [item for item in items if item["session_id"] == session.id]


def test_a_message_and_an_ended_job_wait_until_they_are_seen_or_deleted(server):
    session = server.session(name="Waits", language="shell")
    session.run("""tools call send_message '{"to": "user", "subject": "Year", "body": "Which?"}'""")
    server.post(f"{session.path}/mail", body="The person's own message")
    job = session.job("false", description="Check")
    server.get(f"/runs/{job['run_id']}", wait_secs=60)

    ended, message = waiting(server, session)
    assert (message["kind"], message["title"], message["session_name"]) == (
        "message",
        "Year — Which?",
        "Waits",
    )
    assert (ended["kind"], ended["item_id"], ended["status"]) == ("job", job["run_id"], "failed")

    total = server.get("/attention", limit=1)["total"]
    server.post("/attention/seen", item_ids=[ended["item_id"], "unknown"])
    server.get(f"/runs/{job['run_id']}")
    assert waiting(server, session) == [message]
    assert server.get("/attention", limit=1)["total"] < total

    session.close()
    server.call("DELETE", f"{session.path}/record")
    assert waiting(server, session) == []
