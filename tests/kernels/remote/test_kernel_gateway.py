from . import conformance, engines

ENGINE = engines.kernel_gateway


class TestConformance(conformance.Remote):
    pass


def test_a_remote_session_replays_here(engine):
    session = engine.session()
    session.run("import os\nprint(os.getcwd())")
    engine.server.post(f"{session.path}/replay")
    found = engine.server.get(f"{session.path}/replay", wait_secs=100)
    assert (found["reproduced"], found["same"]) == (True, 1)
    assert "remote kernel" in " ".join(found["notes"])
