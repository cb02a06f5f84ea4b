"""Configures the tests' server. Galata's own helper would turn off the token and XSRF checks."""

import runpy
from pathlib import Path

import jupyterlab
from jupyter_core.paths import jupyter_data_dir, jupyter_path

c = get_config()  # noqa: F821


def folder_with_extensions(*names):
    """A folder of links to those of these Lab extensions that are installed."""
    folder = Path(jupyter_data_dir()) / "tested-labextensions"
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        installed = [path for path in jupyter_path("labextensions", name) if Path(path).exists()]
        if installed and not (folder / name).exists():
            (folder / name).symlink_to(installed[0])
    return str(folder)


# Each test loads Lab, so leave out the extensions that come with packages for other tests.
# Plotly's alone is larger than Lab.
c.LabServerApp.labextensions_path = [
    folder_with_extensions("jupyter-exec-agent", "@jupyter-notebook", "@jupyter")
]
c.LabServerApp.extra_labextensions_path = [str(Path(jupyterlab.__file__).parent / "galata")]
c.LabApp.expose_app_in_browser = True
c.LabApp.extension_manager = "readonly"
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.JupyterNotebookApp.expose_app_in_browser = True
# Else each page load has the server check whether Lab needs a rebuild, which is slow.
c.ServerApp.tornado_settings = {"page_config_data": {"buildCheck": False}}
c.ServerApp.jpserver_extensions = {"panel.io.jupyter_server_extension": False}
c.ServerApp.allow_root = True
c.ServerApp.ip = "127.0.0.1"
c.ServerApp.open_browser = False
c.ServerApp.port_retries = 0

# Tasks go to a scripted model, over real HTTP.
scripted = runpy.run_path(str(Path(__file__).parents[1] / "tests/tasks/scripted.py"))
c.ExecAgentApp.agent_model = "scripted"
c.ExecAgentApp.agent_base_url = scripted["ScriptedModel"]().url
