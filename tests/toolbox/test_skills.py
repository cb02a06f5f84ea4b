"""A skill's description is found in its front matter, however that was typed."""

import pytest

from jupyter_exec_agent.toolbox.skills import list_skills

FRONT = "---\nname: sales\ndescription: >\n  Résumé of sales,\n  by region\n---\n# Steps\n"


@pytest.mark.parametrize(
    "saved",
    [
        FRONT.encode(),
        f"\n{FRONT}".encode(),
        f" \r\n\r\n{FRONT}".replace("\n", "\r\n").encode("utf-8-sig"),
        FRONT.replace("---\n", "--- \n").encode("cp1252"),
        FRONT.replace("name: sales", "name: sales: 2024").encode(),  # no longer valid YAML
        FRONT.replace("  ", "\t").replace(">", "|-").encode("utf-16"),
        "---\nname: sales\n---\nRésumé of sales, by region\n".encode(),
    ],
)
def test_the_description_is_the_same(tmp_path, saved):
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/SKILL.md").write_bytes(saved)
    assert list_skills(tmp_path) == [{"name": "sales", "description": "Résumé of sales, by region"}]
