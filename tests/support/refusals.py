"""An assertion on the API's error replies."""


def refused(reply, status, code):
    """Assert that the reply is this refusal, and return its message and hint."""
    assert reply.status_code == status, reply.text
    refusal = reply.json()
    assert (set(refusal), refusal["code"]) == ({"code", "message", "hint"}, code)
    assert refusal["hint"]
    assert len(reply.content) < 4000
    return f"{refusal['message']} {refusal['hint']}"
