"""The limits that an owner sets on logs, attachments and summaries."""

import pytest

from ...support.replies import cell_of, notice, output_folder, whole_log
from ...support.server import Server, notices

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("server"),
        max_log_bytes=8192,
        artifact_max_file_bytes=50_000,
        artifact_max_total_bytes_per_run=70_000,
        artifact_max_files_per_run=3,
        preview_max_bytes=20_000,
        summary_max_bytes=1000,
    ).start()
    yield server.session()
    server.stop()


@pytest.mark.parametrize("end", ["\\n", " "])
def test_a_full_log_keeps_its_head_and_tail(limited, end):
    run = limited.run(f"for i in range(100_000): print(i, end='{end}')")
    log = whole_log(limited, run)
    assert (log.split()[0], log.split()[-1]) == ("0", "99999")
    assert len(log) < 8192 + 200
    assert run["truncated"]["stdout"]["total_bytes"] == 588_890
    assert "max_log_bytes" in notice(run, "log_limit")


def test_every_limit_that_a_run_passes_is_reported(limited):
    run = limited.run(
        "from IPython.display import HTML\n"
        "for size in (60_000, 30_000, 30_000, 30_000): display(HTML('x' * size))\n"
        "!cd $EXEC_OUTPUT_DIR; touch a b c; seq 1000 > $EXEC_TASK_SUMMARY"
    )
    message = notice(run, "artifact_limit")
    for limit in ("file_bytes", "total_bytes_per_run", "files_per_run", "summary_max_bytes"):
        assert limit in message
    assert run["attachment_count"] == 3
    assert {"a", "b", "c"} < {file.name for file in output_folder(limited, run).iterdir()}


def test_the_notebook_points_to_what_it_does_not_embed(limited):
    run = limited.run("from IPython.display import HTML; HTML('<p>x</p>' * 4000)")
    (output,) = cell_of(limited, run).outputs
    assert list(output.data) == ["text/plain"]
    assert run["attachments"][0]["path"] in output.data["text/plain"]
    assert "preview_max_bytes" in notice(run, "artifact_limit")


def test_a_summary_that_is_too_large_is_a_link(limited):
    run = limited.run("seq 1000 > $EXEC_TASK_SUMMARY", language="shell")
    html = limited.server.get(f"/runs/{run['run_id']}/outputs")["summary_html"]
    assert f'href="/exec-agent/v1/files/{run["attachments"][0]["path"]}"' in html
    assert notices(run) == ["artifact_limit"]


def test_a_summary_embeds_no_more_than_one_preview_of_images(limited):
    run = limited.run(
        "head -c 15000 /dev/zero > $EXEC_OUTPUT_DIR/a.png\n"
        "yes '![a](a.png)' | head -50 > $EXEC_TASK_SUMMARY",
        language="shell",
    )
    assert cell_of(limited, run).outputs[0].data["text/html"].count("data:image/png") == 1
    assert "preview_max_bytes" in notice(run, "artifact_limit")
