site_name: permutant
site_description: Fast permutation feature importance, with intervals that hold
use_directory_urls: false

theme:
  name: material
  # System fonts, so that a page fetches nothing from elsewhere.
  font: false
  palette:
    primary: blue grey
    accent: teal
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

extra_css:
  - assets/manual.css

hooks:
  - scripts/run_manual_examples.py

nav:
  - Start:
      - Quick start: index.md
      - installing.md
      - Which method: choosing.md
      - from-scikit-learn.md
      - Compared with other tools: comparison.md
      - speed.md
      - glossary.md
  - Guides:
      - guides/uncertainty.md
      - guides/correlated-features.md
      - guides/segments.md
      - guides/shares-and-interactions.md
      - guides/refitting.md
      - guides/screening.md
      - guides/shrinking.md
      - guides/report.md
  - Recipes:
      - recipes/time-series.md
      - recipes/imbalanced-classes.md
      - recipes/pytorch.md
      - recipes/survival.md
      - recipes/ranking.md
      - recipes/offsets.md
      - recipes/monitoring.md
      - large-data.md
  - Reference:
      - api.md
      - inputs.md
      - metrics.md
      - engines.md
      - file-format.md
  - How it works:
      - Intervals: methods/intervals.md
      - Correlated features: methods/correlated-features.md
      - Shares, interactions, segments: methods/attribution.md
      - Refits and out of bag: methods/refitting.md
      - Screening: methods/screening.md
      - Elimination: methods/elimination.md
      - The report: methods/report.md
      - Drift: methods/drift.md
      - methods/references.md
  - Measured error rates:
      - Intervals: calibration/intervals.md
      - Conditional importance: calibration/correlated-features.md
      - Shares, interactions, segments: calibration/attribution.md
      - Refits and out of bag: calibration/refitting.md
      - Screening: calibration/screening.md
      - Elimination: calibration/elimination.md
      - The report: calibration/report.md
      - Drift: calibration/drift.md
  - Contributing:
      - architecture.md
      - releasing.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - def_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            heading_level: 3
            inherited_members: true
            merge_init_into_class: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
