"""The orchestrator as Compose's service: finds the engine and the checkout, then drops root."""

import os
import shlex
import sys
from pathlib import Path

from orchestrator.cli.commands import app
from orchestrator.cli.main import main
from orchestrator.runtimes.docker.engine import Engine, NoEngineError
from orchestrator.store import hostpaths

_CHECKOUT = Path("/checkout")


def _sockets() -> list[Path]:
    names = [os.environ.get("DOCKER_HOST", "").removeprefix("unix://"), "/var/run/docker.sock"]
    if runtime_folder := os.environ.get("XDG_RUNTIME_DIR"):
        names.append(f"{runtime_folder}/docker.sock")
    paths = (hostpaths.reach(name) for name in names if name.startswith("/"))
    return [path for path in paths if path.is_socket()]


def _find_engine() -> tuple[Path, Path]:
    """The socket of the engine that started us, and the checkout's path on its host."""
    for socket in _sockets():
        os.environ["DOCKER_HOST"] = f"unix://{socket}"
        try:
            if mounts := Engine().own_mounts:
                return socket, mounts[_CHECKOUT]
        except NoEngineError:
            continue
    sys.exit(
        "Error: cannot find the socket of the engine that runs this container. "
        "Set DOCKER_HOST=unix:///path/to/docker.sock."
    )


def _become_owner(socket: Path) -> None:
    owner, cache = _CHECKOUT.stat(), Path(os.environ["FAIRLAP_CACHE_DIR"])
    cache.mkdir(exist_ok=True)
    if cache.stat().st_uid != owner.st_uid:
        for path in (cache, *cache.rglob("*")):
            os.lchown(path, owner.st_uid, owner.st_gid)
    # Held open, since the owner may not be allowed into the socket's folder.
    os.environ["DOCKER_HOST"] = f"unix:///proc/self/fd/{os.open(socket, os.O_PATH)}"
    os.setgroups([socket.stat().st_gid])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)
    os.environ["HOME"] = str(cache)


def arguments(given: list[str], from_variable: str) -> list[str]:
    """The command line wins over FAIRLAP_ARGS. Flags without a command belong to `run`."""
    try:
        words = given or shlex.split(from_variable)
    except ValueError as error:
        print(f"Error: FAIRLAP_ARGS: {error}. Quote it as for a shell.", file=sys.stderr)
        sys.exit(2)
    words = words[1:] if words[:1] == [app.info.name] else words
    is_flag = not words or (words[0].startswith("-") and words[0] not in ("--version", "--help"))
    return ["run", *words] if is_flag else words


if __name__ == "__main__":
    engine_socket, checkout = _find_engine()
    os.environ[hostpaths.CWD_VARIABLE] = str(checkout)
    _become_owner(engine_socket)
    main(arguments(sys.argv[1:], os.environ.get("FAIRLAP_ARGS", "")))
