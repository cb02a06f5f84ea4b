def hint(run):
    """The message of a run's one hint."""
    found = [notice["message"] for notice in run["notices"] if notice["code"] == "hint"]
    assert len(found) == 1, run
    return found[0]
