"""Following symlinks without opening anything."""

from jupyter_exec_agent.sandbox.filesystem import symlinks_followed


def test_every_link_on_the_way_to_a_file_is_found(tmp_path):
    (tmp_path / "real/bin").mkdir(parents=True)
    links = {"first": tmp_path / "second/bin", "second": "real", "real/bin/up": "../../real"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    assert list(symlinks_followed(tmp_path / "first/up/file")) == [
        tmp_path / name for name in links
    ]
