# heterograph needs graph-tool, which pip cannot install. The Makefile adds the rest with pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - graph-tool-base
  # Otherwise the solver may pick a graph-tool built for NumPy 1, which crashes on import once pip
  # has installed the NumPy 2 that Loom needs.
  - numpy>=2
  - graphviz
  # From PyPI, torch brings several gigabytes of CUDA.
  - pytorch-cpu
  - pip
