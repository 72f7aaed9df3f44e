import git
import yaml

from daemon.sandbox.repository import Repository


def test_commits_write_and_delete_files(tmp_path):
    repository = Repository(tmp_path / "apps")
    objects = [{"kind": "Service"}, {"kind": "Rollout"}]
    first = repository.commit({"prod/app.yaml": objects, "notes.txt": "one\r\n"})
    second = repository.commit({"notes.txt": None})

    with git.Repo.clone_from(repository.url, tmp_path / "clone", bare=True) as clone:
        before, after = clone.commit(first).tree, clone.commit("main").tree
        assert clone.commit("main").hexsha == second
        assert before["notes.txt"].data_stream.read() == b"one\r\n"
        assert [entry.name for entry in after] == ["prod"]
        assert list(yaml.safe_load_all(after["prod/app.yaml"].data_stream.read())) == objects
