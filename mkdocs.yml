site_name: smoothbands
theme:
  name: readthedocs
exclude_docs: draw.py
markdown_extensions: [tables, toc]
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            inherited_members: true
            heading_level: 3
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - gallery.md
  - How to:
      - questions.md
      - measuring.md
      - parts.md
      - models.md
      - counts.md
      - sizer.md
      - files.md
      - pictures.md
      - libraries.md
      - surveys.md
  - method.md
  - paper.md
  - evidence.md
  - api.md
  - contributing.md
