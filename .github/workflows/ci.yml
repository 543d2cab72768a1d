name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.stages }} on ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", stages: tests }
          - { python: "3.12", stages: tests }
          - { python: "3.13", stages: tests }
          - { python: "3.11", stages: lint docs installs }
          - { python: "3.11", stages: lowest }
          - { python: "3.13", stages: newest }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The install checks clone this checkout.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run system ${{ matrix.stages }}
        env:
          CI_PYTHONS: ${{ matrix.python }}

  workflows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker://rhysd/actionlint:1.7.12
