site_name: gengap
strict: true
use_directory_urls: false # So that the site opens from a folder, with no server.
hooks: [scripts/site_pages.py]
validation:
  nav: { omitted_files: warn }
  links: { anchors: warn, unrecognized_links: warn }
not_in_nav: /repository/

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.betterem # It leaves the stars of v* and q* alone.
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_members_full_path: false
            show_source: false

nav:
  - index.md
  - getting-started.md
  - tutorial.md
  - Guides:
      - your-environment.md
      - your-agent.md
      - playing.md
      - test-sets.md
      - audit.md
      - language-models.md
      - studies.md
      - extending.md
      - paper.md
      - results.md
  - The numbers: [method.md, diagnosis.md, statistics.md, reports.md]
  - Tasks: [levels.md, mdps.md, datasets.md, observations.md, shifts.md]
  - Training: [environments.md, logs.md, training.md, agents.md]
  - Studies: [study-files.md, claims.md, result-folders.md]
  - Reference:
      - reference.md
      - api/tasks.md
      - api/environments.md
      - api/grading.md
      - api/adapters.md
      - api/training.md
      - api/statistics.md
      - api/plots.md
      - Commands: commands.md
  - The project: [performance.md, changelog.md, contributing.md]
