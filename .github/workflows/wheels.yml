# Builds the wheels, which need no compiler. pyproject.toml has cibuildwheel's settings and its test.
name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [native/**, pyproject.toml, .github/workflows/wheels.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-15-intel, macos-latest, windows-latest, windows-11-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "cibuildwheel>=4.4,<5"
      - run: cibuildwheel --output-dir wheels
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheels/*.whl

      # PyTorch, which the quick tests need, has no wheels for the other two.
      - name: Run the quick tests on the wheel
        if: matrix.os != 'macos-15-intel' && matrix.os != 'windows-11-arm'
        shell: bash
        run: |
          pip install "$(ls wheels/*abi3*.whl)[dev]"
          pytest -n auto --dist loadfile -m "not (browser or download or slow)"
