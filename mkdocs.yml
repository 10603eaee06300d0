site_name: ACL and QSL
site_dir: out/site
strict: true
exclude_docs: "*.py"
theme:
  name: material
  font: false  # so that the site works offline
  features: [navigation.sections, content.code.copy]
plugins:
  - search: {separator: '[\s\-,:=()\[\]{}"/]+'}  # so that a name is found within code
  - offline
extra:
  polyfills: [iframe-worker.js]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - Tutorials:
      - qsl-tutorial.md
      - acl-tutorial.md
      - missions.md
      - finding-bugs.md
      - training.md
      - puck-tutorial.md
  - Recipes:
      - cookbook.md
      - objects.md
      - metrics.md
      - events.md
      - reports.md
      - running.md
      - testing.md
      - falsify.md
      - view.md
      - behaviour-trees.md
      - ros2-node.md
      - editors.md
  - Reference:
      - QSL:
          - qsl-reference.md
          - calculi.md
          - verdicts.md
          - monitors.md
          - reasoning.md
          - logs.md
          - bags.md
      - ACL:
          - acl-reference.md
          - repl.md
          - daemon.md
          - recordings.md
      - Robots:
          - drivers.md
          - ros2.md
          - serial.md
          - pioneer.md
          - simulator.md
      - glossary.md
  - Explanations:
      - operators.md
      - throwing.md
      - throwing-results.md
      - architecture.md
      - benchmarks.md
