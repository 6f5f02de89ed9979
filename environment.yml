name: hsddp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -e .[lab,test] # the versions are pinned in pyproject.toml
