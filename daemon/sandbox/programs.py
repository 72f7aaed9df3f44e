"""The sandbox's programs, installed from conda-forge on first use."""

import asyncio
import fcntl
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from daemon.sandbox.errors import SandboxError

_KUBERNETES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16")
# Each group of packages has a folder of its own, so nobody downloads what they do not run.
_PACKAGES = {
    "etcd": _KUBERNETES,
    "kube-apiserver": _KUBERNETES,
    "kube-controller-manager": _KUBERNETES,
    "kubectl": _KUBERNETES,
    "traefik": ("traefik=3.7.1",),
    "prometheus": ("prometheus=2.34.0",),
    "kustomize": ("kustomize=5.8.1",),
    "helm": ("kubernetes-helm=4.2.0",),
    "gitea": ("gitea=1.25.5",),
    "ssh": ("openssh=10.5p1",),
    # Firefox's package does not name the libraries that it loads, even when headless.
    "geckodriver": ("geckodriver=0.37.1", "firefox=157.0", "gtk3", "alsa-lib", "dbus"),
}


def program(name: str) -> Path:
    """The path of a program, which is downloaded if this user does not have it yet."""
    packages = _PACKAGES[name]
    prefix = _cache() / "programs" / "_".join(packages).replace("=", "-")
    complete = prefix / ".complete"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                asyncio.run(_install(packages, prefix))
                complete.touch()
    return prefix / "bin" / name


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weighbridge"


async def _install(packages: tuple[str, ...], prefix: Path) -> None:
    if sys.platform != "linux":
        raise SandboxError("the sandbox runs only on Linux")
    if find_spec("rattler") is None:
        raise SandboxError(
            "the sandbox downloads its programs with py-rattler, which is not installed; "
            "install Weighbridge with its demo extra, as weighbridge[demo]"
        )
    import rattler

    wanted = ", ".join(packages)
    print(f"Downloading {wanted} from conda-forge", file=sys.stderr)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=_cache() / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=_cache() / "packages")
    except Exception as error:  # rattler's errors have no common base
        raise SandboxError(f"could not download {wanted} from conda-forge: {error}") from error
