"""No launch, sync, copy or capture entry point of NVIDIA's has escaped the hook table."""

import re

import pytest
from harness import LIBRARY, ROOT
from parts import part

from .entry_points import IGNORED, WATCHED, hook_table, hooked, ignored_by
from .releases import CUPTIS, DRIVERS, RUNTIMES, cc, defined, exports, wheel_headers


def exported(release):
    return set(exports(part(f"nvidia-driver-{release}") / "cuda-compat/libcuda.so.1"))


def declared(release):
    """The symbols that cuda.h binds a program to, with either default stream."""
    header = wheel_headers(f"cudart-{release}") / "cuda.h"
    text = cc("-E", "-P", header) + cc("-E", "-P", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", header)
    return set(re.findall(r"^\s*CUresult\s+(cu\w+)\s*\(", text, re.MULTILINE))


def unaccounted(symbols):
    assert {"cuLaunchKernel", "cuStreamSynchronize_ptsz"} <= symbols
    return sorted(s for s in symbols - hooked() if WATCHED.search(s) and not ignored_by(s))


@pytest.mark.parametrize("release", DRIVERS)
def test_every_entry_point_of_the_driver_is_hooked_or_ignored(release):
    assert unaccounted(exported(release)) == []


@pytest.mark.parametrize("release", RUNTIMES)
def test_every_entry_point_of_the_header_is_hooked_or_ignored(release):
    assert unaccounted(declared(release)) == []


def test_the_two_lists_name_only_real_entry_points_and_share_none():
    real = exported(DRIVERS[-1]) | declared(RUNTIMES[-1])
    assert hooked() <= real
    assert hooked() <= set(exports(LIBRARY))
    assert {ignored_by(symbol) for symbol in real} == {None, *IGNORED}
    assert [symbol for symbol in hooked() if ignored_by(symbol)] == []


def test_the_resolver_knows_every_signature_up_to_the_newest_version_that_it_trusts():
    """Beyond NEWEST_KNOWN_VERSION, an answer is wrapped only if it is an exported function."""
    headers = wheel_headers(f"cudart-{RUNTIMES[-1]}")
    newest = defined(ROOT / "shim/hooks/resolver.c", "NEWEST_KNOWN_VERSION")
    assert newest == defined(headers / "cuda.h", "CUDA_VERSION")

    text = "".join((headers / f"cuda{api}Typedefs.h").read_text() for api in ("", "Profiler"))
    typedefs = re.findall(r"\*PFN_(cu\w+)_v(\d+)\)", text)
    oldest = {}
    for row in hook_table():
        oldest[row.base] = min(row.since, oldest.get(row.base, row.since))
    signatures = {(base, int(since)) for base, since in typedefs if base in oldest}
    assert {base for base, _ in signatures} == set(oldest)
    current = {(base, since) for base, since in signatures if since >= oldest[base]}
    assert current - {(row.base, row.since) for row in hook_table()} == set()


def test_the_wrappers_have_the_types_of_the_newest_headers():
    """The build checks each row against NVIDIA's type, but only if its headers have that type."""
    headers = [wheel_headers(f"cudart-{RUNTIMES[-1]}"), wheel_headers(f"cupti-{CUPTIS[-1]}")]
    hooks = [ROOT / f"shim/hooks/{name}.c" for name in ("driver_wrappers", "cupti_wrappers")]
    cc(
        *("-fsyntax-only", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'shim'}"),
        *(f"-isystem{folder}" for folder in headers),
        *hooks,
        *(ROOT / "shim/collect").glob("cupti_*.c"),
    )
