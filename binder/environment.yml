name: jupyter-exec-agent
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # To build the plugin from source.
  - nodejs>=20.19
