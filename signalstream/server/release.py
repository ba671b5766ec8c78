"""Downloads `nats-server` as its makers release it, and checks it against their checksums."""

import hashlib
import io
import os
import platform
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from signalstream.errors import ReactorError

VERSION = "2.10.27"
RELEASES = "https://github.com/nats-io/nats-server/releases"
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm7", "armv6l": "arm6"}
_PROCESSORS |= {"i386": "386", "i686": "386", "x86": "386"}


def fetch_release(scratch: Path, notify: Callable[[str], None]) -> Path:
    """The program, unpacked in `scratch`."""
    import httpx

    system, processor = platform.system().lower(), platform.machine().lower()
    name = f"nats-server-v{VERSION}-{system}-{_PROCESSORS.get(processor, processor)}"
    archive = name + (".zip" if system == "windows" else ".tar.gz")
    releases = os.environ.get("REACTOR_NATS_RELEASES") or RELEASES
    notify(f"Downloading {archive} from its makers.")

    def download(file: str) -> bytes:
        url = f"{releases.rstrip('/')}/download/v{VERSION}/{file}"
        try:
            response = httpx.get(url, follow_redirects=True, timeout=30)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ReactorError(f"{file} could not be downloaded: {error}.") from None
        if not response.is_success:
            raise ReactorError(f"{file} could not be downloaded: HTTP {response.status_code}.")
        return response.content

    sums = download("SHA256SUMS").decode(errors="replace").splitlines()
    content = download(archive)
    if [hashlib.sha256(content).hexdigest(), archive] not in map(str.split, sums):
        raise ReactorError(f"{archive} does not match its checksum, and was not unpacked.")
    # Only the one file is read, so no name in the archive decides where anything is written.
    program = scratch / "nats-server"
    try:
        if system == "windows":
            program.write_bytes(
                zipfile.ZipFile(io.BytesIO(content)).read(f"{name}/nats-server.exe")
            )
        else:
            with tarfile.open(fileobj=io.BytesIO(content)) as files:
                member = files.extractfile(f"{name}/nats-server") or io.BytesIO()
                program.write_bytes(member.read())
    except (KeyError, tarfile.TarError, zipfile.BadZipFile):
        raise ReactorError(f"{archive} holds no nats-server program.") from None
    program.chmod(0o755)
    return program
