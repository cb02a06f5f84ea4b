def refused(reply, status, code):
    """The message and hint of a reply that must be this refusal."""
    assert reply.status_code == status, reply.text
    refusal = reply.json()
    assert (set(refusal), refusal["code"]) == ({"code", "message", "hint"}, code)
    assert refusal["hint"]
    assert len(reply.content) < 4000
    return f"{refusal['message']} {refusal['hint']}"
