"""The orchestrator as Compose's service: finds the engine and the checkout, then drops root."""

import os
import shlex
import sys
from pathlib import Path

from orchestrator.cli import compose_paths
from orchestrator.cli.commands import app
from orchestrator.cli.main import main
from orchestrator.runtimes.docker.engine import Engine, NoEngineError, own_container_id
from orchestrator.store import hostpaths

_CHECKOUT = compose_paths.CHECKOUT
# Where compose.yaml mounts FAIRLAP_ENGINE_SOCKET.
_GIVEN_SOCKET = Path("/run/engine.sock")
# This label holds the folder of compose.yaml as the user knows it. The engine's name may differ.
_PROJECT_FOLDER_LABEL = "com.docker.compose.project.working_dir"


def _sockets() -> list[Path]:
    names = [os.environ.get("DOCKER_HOST", "").removeprefix("unix://")]
    for folder in ("/var/run", os.environ.get("XDG_RUNTIME_DIR")):
        if folder:
            names += [f"{folder}/docker.sock", f"{folder}/podman/podman.sock"]
    paths = [_GIVEN_SOCKET, *(hostpaths.reach(name) for name in names if name.startswith("/"))]
    # Under a rootless engine, the folder of the system's socket may be closed to us.
    return [path for path in paths if os.access(path, os.F_OK) and path.is_socket()]


def _find_engine() -> tuple[Path, str]:
    """The socket of the engine that started us, and the user's name for the checkout."""
    for socket in _sockets():
        os.environ["DOCKER_HOST"] = f"unix://{socket}"
        try:
            engine = Engine()
        except NoEngineError:
            continue
        if mounts := engine.own_mounts:
            labels = engine.api.inspect_container(own_container_id() or "")["Config"]["Labels"]
            return socket, labels.get(_PROJECT_FOLDER_LABEL) or str(mounts[_CHECKOUT])
    sys.exit(
        "Error: cannot find the socket of the engine that runs this container. Name it in "
        "FAIRLAP_ENGINE_SOCKET; for Docker Desktop that is /var/run/docker.sock."
    )


def _become_owner(socket: Path) -> None:
    owner, cache = _CHECKOUT.stat(), Path(os.environ["FAIRLAP_CACHE_DIR"])
    cache.mkdir(exist_ok=True)
    if cache.stat().st_uid != owner.st_uid:
        for path in (cache, *cache.rglob("*")):
            os.lchown(path, owner.st_uid, owner.st_gid)
    # The socket is held open, since the owner may not be allowed into its folder.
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
    engine_socket, checkout_name = _find_engine()
    compose_paths.locate_users_files(checkout_name)
    _become_owner(engine_socket)
    main(arguments(sys.argv[1:], os.environ.get("FAIRLAP_ARGS", "")))
