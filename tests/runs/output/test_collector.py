"""What a collector does with a run's files, without a kernel."""

import pytest

from jupyter_exec_agent.runs.output.blobs import BlobFolder
from jupyter_exec_agent.runs.output.collector import OutputCollector
from jupyter_exec_agent.workspace.workspace import Workspace


@pytest.fixture
def collector(simulate, tmp_path):
    """The collector of a run that has ended, and the run's artifact folder."""
    server = simulate()
    record = server.run(server.open(), "result 1")
    workspace = Workspace(server.paths, ())
    made = OutputCollector(record, tmp_path / "record", server.settings, workspace)
    folder = workspace.root / made.artifact_dir
    folder.mkdir(parents=True)
    return made, folder


def test_many_skipped_files_make_one_notice(collector):
    output, folder = collector
    for number in range(50):
        (folder / f"link-{number}").symlink_to("nowhere")
    output.collect_files({}, out_of_time=lambda: False)
    (notice,) = output.snapshot().new_notices
    assert notice.message.startswith("50 file(s)")


def test_a_saved_summary_is_kept_when_the_disk_refuses_the_next(collector, monkeypatch):
    output, folder = collector
    (folder / "task-summary.md").write_text("First")
    (folder / "session-summary.md").write_text("Second")
    write = BlobFolder.write

    def write_until_full(blobs, name, data):
        if name.startswith("session"):
            raise OSError("No space left on device")
        return write(blobs, name, data)

    monkeypatch.setattr(BlobFolder, "write", write_until_full)
    with pytest.raises(OSError, match="No space"):
        output.collect_files({}, out_of_time=lambda: False)
    assert output.snapshot().summaries == ["task"]
