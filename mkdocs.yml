site_name: sdax-hamilton
site_description: A compiler for Apache Hamilton dataflows

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

nav:
  - index.md
  - Getting started:
      - quick-start.md
      - from-hamilton.md
      - from-sdax-hamilton.md
  - Running:
      - lifecycle.md
      - types.md
      - validation.md
      - observers.md
      - testing.md
  - Tables:
      - table-schemas.md
      - portable-nodes.md
      - portable-semantics.md
      - spark.md
  - Tools:
      - cli.md
      - ir.md
  - Extending:
      - plugins.md
      - frame-adapters.md
  - Reference:
      - diagnostics.md
      - api.md
      - limits.md
      - performance.md
  - The project:
      - architecture.md
      - contributing.md

exclude_docs: "*.py"

validation:
  anchors: warn
  omitted_files: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            preload_modules: [sdax_hamilton_ir, sdax_hamilton_backend, sdax_hamilton_frontend]
            extensions: [docs/fenced_doctests.py]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
