"""A kernel whose environment has an old ipykernel works, or is refused with the version needed."""

import site
import sys
from pathlib import Path

from ..support.daemons import environment
from ..support.runs import begun, cancel, install_kernelspec, refusal


def test_ipykernel_6_25_works(start_server):
    programs = environment(Path(__file__).with_name("old-ipykernel.txt"))
    (packages,) = programs.parent.glob("lib/*/site-packages")
    (packages / "rest.pth").write_text(site.getsitepackages()[0])
    server = start_server(read_paths=[sys.prefix])
    argv = [str(programs / "python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    install_kernelspec(server, "old", argv)
    session = server.session(kernel_name="old")

    run = session.run("import ipykernel; print('hi'); [ipykernel.__version__]")
    assert (run["status"], run["stdout"], run["result"]) == ("completed", "hi\n", ["6.25.2"])
    assert session.run("1 / 0")["error"]["type"] == "ZeroDivisionError"
    assert session.run("exit 3", language="shell")["exit_code"] == 3
    cancelled = cancel(server, begun(session))
    assert (cancelled["status"], cancelled["state_lost"]) == ("cancelled", False)


def test_an_ipykernel_that_is_too_old_is_refused(server):
    pretends_to_be_old = (
        "import ipykernel, ipykernel.kernelapp\n"
        "ipykernel.version_info, ipykernel.__version__ = (5, 5, 6), '5.5.6'\n"
        "ipykernel.kernelapp.launch_new_instance()"
    )
    install_kernelspec(
        server, "ancient", [sys.executable, "-c", pretends_to_be_old, "-f", "{connection_file}"]
    )
    refused = refusal(server, "POST", "/sessions", kernel_name="ancient")
    assert refused["code"] == "kernel_unavailable"
    assert "ipykernel 5.5.6, and 6.9 or later is needed" in refused["message"]
