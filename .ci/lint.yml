# The lint tools, kept apart from environment.yml because they are large and a user never needs them.
name: qtune-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools 22.*
  - clang 22.*  # for the compiler's own headers
  - python >=3.11
  - ruff 0.16.*
  - mypy 2.*
  - shellcheck
