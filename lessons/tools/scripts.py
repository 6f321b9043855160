"""Les deux scripts dont le site a besoin hors ligne. `npm` les télécharge, une seule fois."""

import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from vitrine.errors import VitrineError
from vitrine.storage import write_atomic

# Le paquet, sa version, et le fichier qu'on y prend.
PACKAGES = {
    "mermaid": ("11.17.2", "package/dist/mermaid.min.js"),
    "iframe-worker": ("1.0.4", "package/shim/index.js"),
}


def fetch_script(name: str, cache: Path) -> Path:
    version, member = PACKAGES[name]
    path = cache / f"{name}-{version}.js"
    if path.is_file():
        return path
    npm = shutil.which("npm")
    if npm is None:
        raise VitrineError("npm est introuvable (il s'installe avec Node.js)")
    command = [npm, "pack", f"{name}@{version}", "--ignore-scripts", "--fetch-retries=0"]
    with TemporaryDirectory() as folder:
        try:
            subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=120)
            with tarfile.open(Path(folder, f"{name}-{version}.tgz")) as archive:
                script = archive.extractfile(member)
                assert script
                write_atomic(path, script.read().decode())
        except (OSError, KeyError, subprocess.SubprocessError, tarfile.TarError) as error:
            raise VitrineError(f"npm n'a pas pu télécharger {name}@{version}") from error
    return path
