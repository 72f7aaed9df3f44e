"""A Git repository for the daemon to follow."""

import os
from collections.abc import Mapping
from pathlib import Path

import git
import yaml

from plans.objects import Obj

_AUTHOR = git.Actor("Weighbridge sandbox", "sandbox@weighbridge.invalid")


class Repository:
    """It has a work tree on the branch `main`, so people can commit to it too."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.url = self.path.as_uri()
        git.Repo.init(self.path, initial_branch="main").close()

    def commit(
        self, files: Mapping[str, str | bytes | list[Obj] | None], message: str = "Update manifests"
    ) -> str:
        """Write text, write objects as YAML or, for None, delete. Returns the commit's id."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            if isinstance(content, list):
                content = yaml.dump_all(content, Dumper=yaml.CSafeDumper, sort_keys=False)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with git.Repo(self.path) as repository:
            # The user's own settings could rewrite line endings or ignore files.
            repository.git.add("--all", "--force", env={"GIT_CONFIG_GLOBAL": os.devnull})
            commit = repository.index.commit(
                message, author=_AUTHOR, committer=_AUTHOR, skip_hooks=True
            )
            return commit.hexsha
