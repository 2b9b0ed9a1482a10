# The documentation site, which `make docs` builds with Zensical. A broken link fails the build.
site_name: budgetsweep
site_description: How many labels to buy per item, from people or a language model
site_dir: build/site
use_directory_urls: false # so that the built site opens from a folder, without a server
exclude_docs: |
  *.py
  __pycache__/

theme:
  font: false # the default fonts are fetched from a third party
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - attr_list
  - tables
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            docstring_section_style: list
            filters: ["!^_"]
            # Types are in the signatures, and a description may go on over several lines.
            docstring_options: {warn_missing_types: false, returns_multiple_items: false}

nav:
  - Home: index.md
  - Install: install.md
  - Tutorials:
      - Buy labels and get a classifier: tutorial-buyer.md
      - Study labels per item: tutorial-researcher.md
  - How to:
      - Read your data: data.md
      - Handle several tags per item: tags.md
      - Find careless annotators: annotators.md
      - Ask what to buy: orders.md
      - Run a campaign: campaigns.md
      - Use Label Studio: label-studio.md
      - Use a language model: machine-labels.md
      - Compare one with people: guide.md
      - Train the model: model.md
      - Evaluate and serve it: serving.md
      - Forecast label quality: forecast.md
      - Run a sweep: sweeps.md
      - Use a cluster: clusters.md
      - Work in Python: python.md
      - Extend a sweep: extending.md
      - Measure annotation artifacts: artifacts.md
      - Reproduce the paper: paper.md
      - Migrate loose files: migrate.md
  - Explanation:
      - The method: methods.md
      - Results: results.md
      - Benchmarks: benchmarks.md
      - Limits: limits.md
      - Architecture: architecture.md
  - Reference:
      - Glossary: glossary.md
      - Command line: cli.md
      - Python API: api.md
      - Config: config.md
      - A sweep's output: outputs.md
