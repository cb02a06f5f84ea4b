"""The rules as a pure function. No string in this file may ever reach a server or a shell."""

import pytest

from jupyter_exec_agent.errors import DeniedPattern
from jupyter_exec_agent.sandbox.denials import check_patterns
from jupyter_exec_agent.settings import ExecAgentSettings

RULES = ExecAgentSettings().deny_patterns
REMOVALS = [
    *(f"rm -rf {target}" for target in ("/", "/*", "~", "~/", "~/*", ".", "./", "..", "*", "./*")),
    *("rm -fr /", "rm -r -f /", "rm -R ~", "rm --recursive --force /", "rm / -rf", "rm -rf -- *"),
    *('rm -rf "$HOME"', "rm -rf ${HOME}/", "rm -rf '/'", "rm -rf build /", "rm -rf \\\n /"),
    *("sudo rm -rf --no-preserve-root /", "/bin/rm -rf ~", "\\rm -rf .", "cd x && rm -rf *"),
    *("echo a\n  rm -rf .", "if true; then rm -rf ~; fi", "x=$(rm -rf .)", "rm -rf . # tidy"),
]


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        *((code, "recursive removal") for code in REMOVALS),
        (":(){ :|:& };:", "fork bomb"),
        ("boom() {\n  boom | boom &\n}; boom", "fork bomb"),
        ("mkfs.ext4 /dev/nothing", "mkfs"),
        ("sudo /sbin/mkfs -t xfs /dev/nothing", "mkfs"),
        ("eval $command", "eval of a variable"),
        ('true; eval "${command}"', "eval of a variable"),
    ],
)
def test_destructive_shell_code_is_refused_by_name(code, rule):
    with pytest.raises(DeniedPattern, match=f"rule '{rule}"):
        check_patterns(RULES, code, is_shell=True)


@pytest.mark.parametrize(
    "code",
    [
        *("rm -rf build/", "rm -rf ./build", "rm -rf build/*", "rm -rf *.egg-info", "rm *"),
        *("rm -rf .cache", "rm -rf ~/.cache", "rm -rf /tmp/mine", 'rm -rf "$TMPDIR/x"'),
        *("rm -rf build; ls /", "rm -rf build\ncd .", "git rm -r --cached .", "# rm -rf /"),
        *('echo "never rm -rf /"', "grep mkfs notes", 'eval "$(ssh-agent)"', "evaluate $x"),
        "f() { ls | wc & }",
    ],
)
def test_ordinary_shell_code_passes(code):
    assert check_patterns(RULES, code, is_shell=True) is None


@pytest.mark.parametrize(
    "code", ["!rm -rf ~", "x = 1\nif x:\n    !rm -rf .", "out = !rm -rf *", "%%bash\nrm -rf /"]
)
def test_shell_code_within_python_is_checked(code):
    with pytest.raises(DeniedPattern):
        check_patterns(RULES, code, is_shell=False)


@pytest.mark.parametrize("code", ["print('rm -rf /')", "mkfs = 1 != 2", "!rm -rf build/"])
def test_python_itself_is_not_checked(code):
    assert check_patterns(RULES, code, is_shell=False) is None


def test_a_rule_that_backtracks_for_ever_is_given_up_and_the_next_is_tried():
    rules = {"slow": r"^(a|aa)+$", "letter": "b"}
    with pytest.raises(DeniedPattern, match="'letter'"):
        check_patterns(rules, "a" * 200 + "b", is_shell=True)
