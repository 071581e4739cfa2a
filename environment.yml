# heterograph needs graph-tool, which pip cannot install. The Makefile adds the rest with pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - graph-tool-base
  - graphviz
  - pip
