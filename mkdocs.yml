site_name: keras_rbm
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - admonition
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Start:
      - index.md
      - tutorial.md
      - choosing.md
      - sklearn.md
  - Use:
      - models.md
      - training.md
      - missing.md
      - likelihood.md
      - plots.md
      - diagnostics.md
      - datasets.md
      - science.md
      - saving.md
      - serving.md
      - devices.md
  - Figures:
      - results.md
      - performance.md
      - papers.md
  - Look up:
      - reference.md
      - mathematics.md
      - architecture.md
