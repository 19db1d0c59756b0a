"""
Stands in for the NVIDIA libraries that PyTorch's wheel links and these tests never call, which
would be gigabytes to install. Each function prints its name and fails.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from pathlib import Path

WRITE_STUBS = Path(__file__).resolve().parents[2] / "sim/libraries/write-stubs"
ABSENT = "cublas|cudnn|cufft|cufile|curand|cusolver|cusparse|nccl|nvrtc|nvshmem"


def build(torch_libraries: Path, folder: Path) -> None:
    """Fills a folder for LD_LIBRARY_PATH with one library, under every name that is needed."""
    readelf = [
        "readelf",
        "--wide",
        "--dynamic",
        "--dyn-syms",
        *map(str, torch_libraries.glob("*.so")),
    ]
    listing = subprocess.check_output(readelf, text=True, env={**os.environ, "LC_ALL": "C"})
    sonames = set(re.findall(rf"\(NEEDED\).*\[(lib(?:{ABSENT}).*)\]", listing))
    imports = re.findall(rf" UND ((?i:{ABSENT})\w+)(?:@(\S+))?", listing)
    functions = sorted({name for name, _ in imports})
    # The versions need only exist: a symbol that has none satisfies a request for any.
    versions = sorted({version for _, version in imports if version})

    source, script, library = (folder / name for name in ("stubs.c", "versions.map", "absent.so"))
    source.write_bytes(subprocess.check_output([WRITE_STUBS], input="\n".join(functions).encode()))
    script.write_text("".join(f"{version} {{}};\n" for version in versions))
    compiler = shlex.split(os.environ.get("CC", "cc"))
    link = ["-shared", "-fPIC", f"-Wl,--version-script={script}"]
    subprocess.run([*compiler, *link, source, "-o", library], check=True)
    for soname in sonames:
        (folder / soname).symlink_to(library.name)
