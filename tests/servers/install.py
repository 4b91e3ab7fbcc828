"""Installs pinned packages into the cache folder, each once."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from servers import locks, tools
from servers.errors import HarnessError
from servers.paths import INSTALLS, SOURCE

Command = Sequence[str | Path]

_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
_COPY_DEPENDENCIES = f"{_PLUGIN}:copy-dependencies"


def venv(name: str) -> Path:
    """A virtual environment with exactly the packages of `requirements/<name>.txt`."""
    folder = INSTALLS / f"python-{name}"
    requirements = SOURCE / "requirements" / f"{name}.txt"
    pins = f"{sys.base_prefix} {sys.version}\n{requirements.read_text()}"
    create: Command = [sys.executable, "-m", "venv", folder]
    fill: Command = [folder / "bin/pip", "install", "--no-deps", "-r", requirements]
    return _install(folder, pins, [create, fill])


def jars(name: str) -> Path:
    """A folder with the runtime dependencies of `poms/<name>.xml`."""
    folder = INSTALLS / f"jars-{name}"
    pom = SOURCE / "poms" / f"{name}.xml"
    maven = tools.require("mvn", "Maven")
    options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
    return _install(
        folder, pom.read_text(), [[maven, "-B", "-q", "-f", pom, _COPY_DEPENDENCIES, *options]]
    )


def archive(artifact: str) -> Path:
    """A folder with the contents of Maven's `group:name:version:tar.gz:classifier`."""
    _, name, version, _, classifier = artifact.split(":")
    folder = INSTALLS / f"{name}-{version}"
    options = [f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
    fetch: Command = [tools.require("mvn", "Maven"), "-B", "-q", f"{_PLUGIN}:copy", *options]
    file = folder / f"{name}-{version}-{classifier}.tar.gz"
    return _install(folder, artifact, [fetch, ["tar", "-xzf", file, "-C", folder], ["rm", file]])


def conda(package: str, version: str) -> Path:
    """A prefix with one conda-forge package."""
    folder = INSTALLS / f"conda-{package}"
    micromamba = tools.require("micromamba", "micromamba")
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    return _install(
        folder, version, [[micromamba, "create", *options, "-p", folder, f"{package}=={version}"]]
    )


def java_home() -> Path:
    """The JDK that the servers run on. Their Hadoop 3.4.2 cannot log a user in on Java 25."""
    return conda("openjdk", "17.0.18") / "lib/jvm"


def _install(folder: Path, pins: str, commands: Sequence[Command]) -> Path:
    # Environments break when they are moved, so a stamp written last stands in for a rename.
    stamp = folder / ".installed"
    with locks.exclusive(folder.name):
        if stamp.exists() and stamp.read_text() == pins:
            return folder
        print(f"Installing {folder.name}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)
        INSTALLS.mkdir(parents=True, exist_ok=True)
        for command in commands:
            done = subprocess.run(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
            )
            if done.returncode != 0:
                raise HarnessError(f"could not install {folder.name}:\n{done.stdout}")
        stamp.write_text(pins)
    return folder
