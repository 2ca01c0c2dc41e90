site_name: permutant
site_description: Fast permutation feature importance, with intervals that hold
use_directory_urls: false

theme:
  name: readthedocs
  highlightjs: false

nav:
  - index.md
  - installing.md
  - from-scikit-learn.md
  - choosing.md
  - intervals.md
  - correlated-features.md
  - refitting.md
  - screening.md
  - production.md
  - file-format.md
  - inputs.md
  - engines.md
  - speed.md
  - api.md
  - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - tables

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
