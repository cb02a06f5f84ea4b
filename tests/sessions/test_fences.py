"""Code is taken out of Markdown where the intent is plain, and valid code is never changed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_exec_agent.errors import InvalidArgument
from jupyter_exec_agent.sessions.fences import extract_code

from ..support.replies import cell_of
from ..support.server import notices

README = "# Use\n\nRun this:\n\n```python\nprint(1)\n```\n\n```bash\nrm -r data\n```\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```python\na = 1\n```", "a = 1"),
        ("~~~\na = 1\n~~~", "a = 1"),
        ("```python\na = 1\n```\n```py\nb = 2\n```", "a = 1\n\nb = 2"),
        ("```\na = 1\n```\n\nThen:\n\n```\nb = 2\n```", "a = 1\n\nb = 2"),
        ("Here's the code:\n```python\na = 1\n```\nIt sets `a`. That's all!", "a = 1"),
        ("run this:\n```python title=a.py\na = 1\n```", "a = 1"),
        ("1. Load it:\n\n   ```python\n   if a:\n       b\n   ```", "if a:\n    b"),
        ("```python\nprint(1)\n```\nOutput:\n```text\n1\n```", "print(1)"),
        ("```python\nprint(1)\n```\n**Output:**\n\n```\n1\n```", "print(1)"),
        ("代码如下\n```python\na = 1\n```", "a = 1"),
        ("```python\na = 1\nb = 2", "a = 1\nb = 2"),
        ("```python\na = 1```", "a = 1"),
        ("a = 1\n```", "a = 1"),
        ("```python print(1)```", "print(1)"),
        (f'```python\ntext = """{README}"""\n```', f'text = """{README}"""'),
        (f'Do:\n````python\ntext = """{README}"""\n````', f'text = """{README}"""'),
    ],
)
def test_plain_intent_gives_the_code(text, code):
    assert extract_code(text, "python").code == code


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", f'Path("README.md").write_text("""{README}""")'),
        ("python", f"# It's the text\ntext = '''{README}''' +"),
        ("python", f"%%writefile README.md\n{README}"),
        ("python", "print('```')"),
        ("python", "~~~x\nprint(1)"),
        ("python", "import os\n```python\nprint(1)\n```"),
        ("python", "X = load()\n```python\nprint(1)\n```"),
        ("python", "```bash\nls\n```\n```python\n1\n```"),
        ("python", "```python\nprint(3)\n```\nIt gives:\n```\n3\n```"),
        ("python", f'Do:\n```python\ntext = """{README}"""\n```'),
        ("shell", f"cat > README.md <<'EOF'\n{README}EOF"),
        ("shell", f"echo '{README}' > README.md"),
        ("shell", f'# Write it\nText="{README}"'),
        ("shell", "echo `date` '```'"),
        ("r", f'writeLines("{README}", "README.md")'),
    ],
)
def test_code_that_holds_fences_and_unclear_markdown_are_left_alone(language, text):
    assert extract_code(text, language) == (text, False)


def test_unclear_markdown_is_not_given_to_a_shell():
    with pytest.raises(InvalidArgument):
        extract_code(README, "shell")


PIECES = ["```", "```python", "~~~", "\n", "\n\n", "It's:", "x", "'", '"', "#", " ", "\r", "\x0c"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_valid_python_is_never_changed_whatever_its_strings_hold(text):
    code = f'# It\'s valid\nText = """{text.replace(chr(34), "")}"""\n'
    assert extract_code(code, "python") == (code, False)
    assert isinstance(extract_code(text, "python").code, str)


def test_the_record_holds_what_ran_and_the_reply_says_that_prose_did_not(session):
    run = session.run("First:\n```python\na = 2\n```\nThen:\n```python\nprint(a)\n```")
    assert (run["stdout"], notices(run)) == ("2\n", ["code_extracted"])
    assert cell_of(session, run).source == "a = 2\n\nprint(a)"
    unclosed = session.run("```bash\necho hi", language="shell")
    assert (unclosed["stdout"], notices(unclosed)) == ("hi\n", [])
    assert notices(session.run("```bash\nls\n```\n```python\n1\n```")) == ["hint"]
