from textwrap import dedent

import pytest

from gradlint.index.project import Project


class Tree:
    """A project on disk, whose files are named by their relative paths."""

    def __init__(self, root, files):
        self.root = root
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(dedent(text), encoding="utf-8")
        self.project = Project(root)
        self.cpp, self.python = self.project.cpp, self.project.python

    def __getitem__(self, name):
        return self.project.source(self.root / name)

    def name(self, source):
        return source.path.relative_to(self.root).as_posix()

    def homes(self, definitions):
        return [self.name(definition.extent.source) for definition in definitions]

    def function(self, path, name):
        functions = self.project.outline(self[path]).functions
        return next(function for function in functions if function.qualified_name == name)

    def callers(self, *names):
        found = self.project.callers([self[name] for name in names])
        return {self.name(source): set(functions) for source, functions in found.items()}


@pytest.fixture
def tree(tmp_path):
    return lambda files: Tree(tmp_path, files)
