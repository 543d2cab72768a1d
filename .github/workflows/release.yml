# A tag such as sdax-hamilton-ir-v0.1.0 publishes that one package. On PyPI, each package's trusted
# publisher names this file and the environment pypi-PACKAGE. Release a package's siblings first.
name: Release

on:
  push:
    tags: ["sdax-hamilton-*-v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    outputs:
      package: ${{ steps.build.outputs.package }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - id: build
        run: .ci/build-release "$GITHUB_REF_NAME" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  # This job alone may publish, and it runs none of the project's code.
  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    environment:
      name: pypi-${{ needs.build.outputs.package }}
      url: https://pypi.org/project/${{ needs.build.outputs.package }}/
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
