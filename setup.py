from setuptools import find_packages, setup

# pyproject.toml can find packages or list them, but not both, and three of them live outside their parents.
found = find_packages(include=["acl*", "qsl*", "runtime*"])
setup(packages=[*found, "acl.programs", "qsl.grammars", "qsl.standard"])
