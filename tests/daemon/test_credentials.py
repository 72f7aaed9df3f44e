import pytest
from pydantic import ValidationError

from daemon.credentials import Credential, CredentialError


def secrets(namespace, name, key):
    if name != "git":
        raise LookupError("not found")
    return f"{namespace} {key}\n"


def test_a_file_is_read_on_each_use_however_it_was_saved(tmp_path):
    path = tmp_path / "token"
    credential = Credential(file=str(path))
    for saved, value in {b"one\n": "one", b"\xef\xbb\xbftwo\r\n": "two"}.items():
        path.write_bytes(saved)
        assert credential.read(secrets) == value


def test_variables_and_secrets_are_read(monkeypatch):
    monkeypatch.setenv("A_TOKEN", "value")
    assert Credential(env="A_TOKEN").read(secrets) == "value"
    assert Credential(secret={"name": "git", "key": "token"}).read(secrets) == "None token"


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"env": "NO_SUCH_VARIABLE"}, "environment variable NO_SUCH_VARIABLE is empty or not set"),
        ({"file": "no/such"}, "cannot read file no/such: No such file"),
        ({"secret": {"namespace": "a", "name": "b", "key": "c"}}, "key c of Secret a/b: not found"),
    ],
)
def test_a_missing_value_says_where_it_was_sought(place, message):
    with pytest.raises(CredentialError, match=message):
        Credential(**place).read(secrets)


@pytest.mark.parametrize("place", [{}, {"file": "a", "env": "B"}])
def test_there_is_exactly_one_place(place):
    with pytest.raises(ValidationError, match="exactly one"):
        Credential(**place)
