"""Galata's own helper turns off the token and XSRF. These tests keep both."""

import runpy
from pathlib import Path

import jupyterlab

c = get_config()  # noqa: F821

c.LabServerApp.extra_labextensions_path = [str(Path(jupyterlab.__file__).parent / "galata")]
c.LabApp.expose_app_in_browser = True
c.LabApp.extension_manager = "readonly"
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.JupyterNotebookApp.expose_app_in_browser = True
c.ServerApp.allow_root = True
c.ServerApp.ip = "127.0.0.1"
c.ServerApp.open_browser = False
c.ServerApp.port_retries = 0

# Tasks go to a scripted model, over real HTTP.
scripted = runpy.run_path(str(Path(__file__).parents[1] / "tests/tasks/scripted.py"))
c.ExecAgentApp.agent_model = "scripted"
c.ExecAgentApp.agent_base_url = scripted["ScriptedModel"]().url
