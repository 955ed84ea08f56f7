site_name: symtorch
site_description: Reinforcement learning that needs less data, by exploiting symmetry
site_dir: build/site
strict: true
# The site then works from its folder, with no server.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the web; Pygments colours the code instead.
extra_css: [tables.css]

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_", "^__(call|matmul|rmatmul)__$"]

nav:
  - Start:
      - index.md
      - tutorial.md
      - study.md
  - Symmetries:
      - symmetries.md
      - checking.md
      - large-groups.md
      - catalogue.md
  - Learning:
      - training.md
      - dqn.md
      - sac.md
      - tabular.md
      - learners.md
      - augmentation.md
      - integrations.md
  - Robots:
      - robots.md
      - legged-robots.md
  - Graphs:
      - graphs.md
      - acting-on-graphs.md
  - The project:
      - papers.md
      - performance.md
      - architecture.md
  - Reference:
      - reference/config.md
      - reference/symmetry-files.md
      - reference/robot-models.md
      - reference/robot-descriptions.md
      - reference/catalogue-rules.md
      - reference/batches.md
      - reference/graph-files.md
      - reference/graph-solver.md
  - API:
      - reference/api/symmetry.md
      - reference/api/checking.md
      - reference/api/nn.md
      - reference/api/learners.md
      - reference/api/tabular.md
      - reference/api/integrations.md
      - reference/api/robot.md
      - reference/api/graph.md
      - reference/api/envs.md
