"""Where a secret value is kept. It is read on each use, so rotating it needs no restart."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from plans.model import Model

Secrets = Callable[[str | None, str, str], str]
"""Gives the value at (namespace, name, key); no namespace means the daemon's own."""


class CredentialError(Exception):
    """A credential could not be read. The message says where it is kept, never what it is."""


class SecretKey(Model):
    namespace: str | None = None
    name: str = Field(min_length=1)
    key: str = Field(min_length=1)


class Credential(Model):
    """A file, an environment variable or a key of a Kubernetes Secret."""

    file: str | None = None
    env: str | None = None
    secret: SecretKey | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_inline(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError("give file, env or secret to say where the value is kept")
        return value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(bool(place) for place in (self.file, self.env, self.secret)) != 1:
            raise ValueError("give exactly one of file, env and secret")
        return self

    @property
    def place(self) -> str:
        if self.secret:
            name = "/".join(filter(None, (self.secret.namespace, self.secret.name)))
            return f"key {self.secret.key} of Secret {name}"
        return f"file {self.file}" if self.file else f"environment variable {self.env}"

    def read(self, secrets: Secrets) -> str:
        """The value, without the white space and byte order mark that editors put around it."""
        try:
            text = self._text(secrets)
        except UnicodeError:
            raise CredentialError(f"{self.place} is not UTF-8 text") from None
        except Exception as error:  # `secrets` may fail in any way that a cluster does
            reason = getattr(error, "strerror", None) or error
            raise CredentialError(f"cannot read {self.place}: {reason}") from error
        if value := text.removeprefix("\ufeff").replace("\r\n", "\n").strip():
            return value
        raise CredentialError(f"{self.place} is empty or not set")

    def _text(self, secrets: Secrets) -> str:
        if self.secret:
            return secrets(self.secret.namespace, self.secret.name, self.secret.key)
        if self.file:
            return Path(self.file).expanduser().read_text(encoding="utf-8")
        return os.environ.get(self.env or "", "")
