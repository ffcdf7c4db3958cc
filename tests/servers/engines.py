"""A second Docker engine, and the two ways to reach one from afar."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager, suppress
from functools import partial

import docker
import psutil

from tests.servers.daemons import Daemon, free_port, listens, need, own_folder

FAR_NAME = "far-away"


def copy_images(source, target, *names):
    for image in (image for name in names for image in source.images.list(name)):
        target.images.load(image.save(named=True))


def _certificates(folder):
    """One self-signed certificate serves the authority, the engine and the client."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, *files, *names], check=True, capture_output=True)
    shutil.copy(folder / "cert.pem", folder / "ca.pem")


class Engine:
    """A Docker engine that a test may stop and start again."""

    def __init__(self, folder):
        self.folder, self.host, self._daemon = folder, f"unix://{folder}/sock", None

    @classmethod
    @contextmanager
    def made(cls, *arguments):
        need("dockerd", "openssl", root=True)
        with own_folder() as folder:
            engine = cls(folder, *arguments)
            try:
                yield engine
            finally:
                engine.stop()
                subprocess.run(["umount", folder / "exec/netns/default"], capture_output=True)

    def _command(self):
        places = {"data-root": "data", "exec-root": "exec", "pidfile": "pid"}
        command = ["dockerd", "--host", self.host, "--bridge=none", "--shutdown-timeout=1"]
        command += [f"--{flag}={self.folder / name}" for flag, name in places.items()]
        command += [f"--{flag}=false" for flag in ("iptables", "ip-forward", "ip-masq")]
        namespace = self.folder.name.replace("_", "x")
        return command + [f"--containerd{k}-namespace={namespace}{k}" for k in ("", "-plugins")]

    def _client(self):
        with suppress(docker.errors.DockerException):
            return docker.DockerClient(self.host, timeout=1800)

    def start(self):
        self._daemon = Daemon(self._command(), self.folder / "log", self._client)
        return self._client()

    def stop(self):
        if self._daemon:
            self._daemon.stop()


class FarEngine(Engine):
    """With a host name of its own, and empty folders in the place of `hidden`. It speaks TLS."""

    def __init__(self, folder, hidden):
        super().__init__(folder)
        self._hidden, self._port = hidden, free_port()
        _certificates(folder)
        self.tls = {
            "DOCKER_HOST": f"tcp://127.0.0.1:{self._port}",
            "DOCKER_TLS_VERIFY": "1",
            "DOCKER_CERT_PATH": str(folder),
        }

    def _command(self):
        files = {"cacert": "ca", "cert": "cert", "key": "key"}
        tls = [f"--tls{flag}={self.folder / name}.pem" for flag, name in files.items()]
        # Without the machine's containerd, it starts its own, which cannot see our files either.
        hidden = [shlex.quote(str(folder)) for folder in (*self._hidden, "/run/containerd")]
        mounts = "".join(f"[ ! -d {path} ] || mount -t tmpfs none {path}\n" for path in hidden)
        script = f'cd /\n{mounts}hostname {FAR_NAME}\nexec "$@"'
        return [
            *("unshare", "--mount", "--uts", "sh", "-ec", script, "-", *super()._command()),
            *("--host", self.tls["DOCKER_HOST"], "--tlsverify", *tls),
        ]

    def context(self, folder):
        """The variables under which it is the current context."""
        env = {"DOCKER_CONFIG": str(folder), "DOCKER_HOST": ""}
        files = ",".join(f"{name}={self.folder / name}.pem" for name in ("ca", "cert", "key"))
        endpoint = f"host={self.tls['DOCKER_HOST']},{files}"
        for words in (["create", "far", "--docker", endpoint], ["use", "far"]):
            command = ["docker", "context", *words]
            subprocess.run(command, env=os.environ | env, check=True, capture_output=True)
        assert json.loads((folder / "config.json").read_text())["currentContext"] == "far"
        return env


class Ssh:
    """OpenSSH's server, whose logins reach the engine at `host`."""

    def __init__(self, folder, host):
        need("sshd", "ssh", "docker", root=True)
        port, key, self._daemon = free_port(), folder / "key", None
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (folder / "known").write_text(f"[127.0.0.1]:{port} {key.with_suffix('.pub').read_text()}")
        (folder / "sshd").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
            f"PidFile none\nStrictModes no\nPasswordAuthentication no\nUsePAM yes\n"
            f"KbdInteractiveAuthentication no\nSetEnv DOCKER_HOST={host}\n"
        )
        (folder / "config").write_text(
            f"Host lab\n HostName 127.0.0.1\n Port {port}\n IdentityFile {key}\n"
            f" UserKnownHostsFile {folder}/known\n"
        )
        # ssh finds its configuration by the user's entry, whatever HOME is.
        (folder / "bin").mkdir()
        (wrapper := folder / "bin/ssh").write_text(
            f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n'
        )
        wrapper.chmod(0o755)
        os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103
        command = [shutil.which("sshd"), "-D", "-e", "-f", folder / "sshd"]
        self._start = partial(Daemon, command, folder / "log", partial(listens, port))
        self.env = {"DOCKER_HOST": "ssh://lab", "PATH": f"{folder}/bin:{os.environ['PATH']}"}

    @classmethod
    @contextmanager
    def to(cls, host):
        with own_folder() as folder:
            server = cls(folder, host)
            server.start()
            try:
                yield server
            finally:
                server.drop()

    def start(self):
        self._daemon = self._start()

    def drop(self):
        """Ends every connection, and takes no more."""
        if self._daemon.process.poll() is None:
            logins = psutil.Process(self._daemon.process.pid).children(recursive=True)
            self._daemon.stop()
            for login in logins:
                with suppress(psutil.NoSuchProcess):
                    login.kill()
