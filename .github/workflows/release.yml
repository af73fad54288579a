name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        torch: ["2.10.0", "2.11.0"]
        platform:
          - {cuda: cpu, index: cpu}
          - {cuda: "12.6", index: cu126}
          - {cuda: "12.8", index: cu128}
          - {cuda: "13.0", index: cu130}
    steps:
      - uses: actions/checkout@v4
      - run: >-
          tools/wheels --torch ${{ matrix.torch }} --cuda ${{ matrix.platform.cuda }}
          --torch-index https://download.pytorch.org/whl/${{ matrix.platform.index }}
      - uses: actions/upload-artifact@v4
        with:
          name: torch${{ matrix.torch }}-${{ matrix.platform.index }}
          path: build/dist
