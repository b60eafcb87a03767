site_name: unitreg
use_directory_urls: false  # so that the pages also open as local files
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from elsewhere; Pygments colours the code instead
  navigation_depth: 2
extra_css: [site.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            merge_init_into_class: true
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Modelling: [models.md, families.md, formulas.md, priors.md, files.md]
  - After the fit: [results.md, comparing.md, plots.md, saved-fits.md]
  - Tools: [studies.md, command-line.md]
  - Reference: [warnings.md, limits.md, from-r.md, api.md]
  - Evidence: [papers.md, performance.md, validation.md]
  - Development: [architecture.md, contributing.md]
