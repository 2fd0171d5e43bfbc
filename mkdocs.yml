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
  - index.md
  - tutorial.md
  - Guides:
      - guides/index.md
      - guides/choosing.md
      - guides/training.md
      - guides/tuning.md
      - guides/tables.md
      - guides/missing.md
      - guides/likelihood.md
      - guides/diagnostics.md
      - guides/plots.md
      - guides/classifiers.md
      - guides/labels.md
      - guides/sklearn.md
      - guides/science.md
      - guides/datasets.md
      - guides/saving.md
      - guides/serving.md
      - guides/devices.md
      - guides/extending.md
  - Reference:
      - reference/index.md
      - reference/api.md
      - reference/models.md
      - reference/mathematics.md
      - reference/architecture.md
      - reference/development.md
  - Results:
      - results/index.md
      - results/quality.md
      - results/labels.md
      - results/density.md
      - results/tables.md
      - results/science.md
      - results/papers.md
      - results/performance.md
      - results/devices.md
