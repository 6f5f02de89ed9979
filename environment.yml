name: hsddp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -e .[pinned] # every package, with JupyterLab and the tests, at the versions that `uv run` uses
