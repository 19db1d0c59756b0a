"""Python frames in each CPython whose layout the library knows, and in one that it does not."""

import re
import subprocess

import pytest
from harness import ROOT
from interpreters import (
    assert_counts_by_frames,
    assert_lines_are_pythons,
    read_and_true_stacks,
    train,
)
from parts import LISTS, part
from peeks import CHECKS

UNKNOWN = "3.7"
KNOWN = sorted({path.stem.removeprefix("python-") for path in LISTS.glob("python-*")} - {UNKNOWN})

# Prints this release's row of the table, by its own headers.
ROW = r"""
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#define AT(type, member) printf("%zu ", offsetof(type, member))
#define NO printf("NO ")
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
#define OF_COPIES AT
#else
#define OF_COPIES(type, member) NO
#endif

int main(void)
{
    printf("%d %zu ", PY_MINOR_VERSION, sizeof(PyObject));
#if PY_MINOR_VERSION < 11
    printf("%zu ", sizeof(PyCodeObject));
    NO, AT(PyThreadState, frame), AT(PyThreadState, id);
    AT(PyFrameObject, f_back), AT(PyFrameObject, f_code);
    AT(PyFrameObject, f_lasti), NO, AT(PyFrameObject, f_localsplus), NO;
#if PY_MINOR_VERSION < 10
    AT(PyFrameObject, f_executing);
#else
    _Static_assert(FRAME_EXECUTING == 0, "sp_python_is_executing");
    AT(PyFrameObject, f_state);
#endif
#else
    typedef _PyInterpreterFrame frame;
    _Static_assert(FRAME_OWNED_BY_GENERATOR == 1, "SP_PYTHON_GENERATOR_OWNER");
    AT(PyCodeObject, co_code_adaptive);
#if PY_MINOR_VERSION < 13
    AT(PyThreadState, cframe), AT(_PyCFrame, current_frame), AT(PyThreadState, id);
    AT(frame, previous), AT(frame, f_code), AT(frame, prev_instr);
#else
    NO, AT(PyThreadState, current_frame), AT(PyThreadState, id);
    AT(frame, previous), AT(frame, f_executable), AT(frame, instr_ptr);
#endif
    AT(frame, owner), AT(frame, localsplus), OF_COPIES(frame, tlbc_index), NO;
#endif
    AT(PyCodeObject, co_filename), AT(PyCodeObject, co_name), AT(PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION < 10
    AT(PyCodeObject, co_lnotab), NO;
#elif PY_MINOR_VERSION < 12
    AT(PyCodeObject, co_linetable), NO;
#else
    AT(PyCodeObject, co_linetable), AT(PyCodeObject, co_version);
#endif
    OF_COPIES(PyCodeObject, co_tlbc), AT(PyTupleObject, ob_item);
    _Static_assert(offsetof(PyBytesObject, ob_sval) == sizeof(PyObject) + 16, "SP_PYTHON_BYTES");
    PyASCIIObject text = {.state.kind = 1};
    printf("%d %zu %zu", __builtin_ctz(*(unsigned *)&text.state), sizeof text,
           sizeof(PyCompactUnicodeObject));
}
"""


def table():
    source = (ROOT / "shim/collect/python_layouts.h").read_text()
    return [re.findall(r"\w+", row) for row in re.findall(r"^    \{ ?\d.*", source, re.MULTILINE)]


def python(version):
    return part(f"python-{version}") / "bin/python3"


def test_each_layout_has_an_interpreter_here():
    assert sorted(f"3.{row[0]}{'t' * (row[1] == '32')}" for row in table()) == KNOWN


@pytest.mark.parametrize("version", KNOWN)
def test_its_headers_agree_with_the_table(version, tmp_path):
    headers = part(f"python-{version}") / f"include/python{version}"
    command = ["cc", f"-I{headers}", f"-I{headers}/internal", "-xc", "-", "-o", tmp_path / "row"]
    subprocess.run(command, input=ROW, text=True, check=True)
    assert subprocess.check_output(tmp_path / "row", text=True).split() in table()


@pytest.mark.parametrize("version", KNOWN)
def test_the_stack_is_the_one_that_python_shows(run, version):
    read, true = read_and_true_stacks(run, python(version))
    assert read == true


@pytest.mark.parametrize("scene", ["kinds", "reused_addresses"])
@pytest.mark.parametrize("version", KNOWN)
def test_calls_carry_the_lines_that_python_shows(run, version, scene):
    assert_lines_are_pythons(run, python(version), scene)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("version", KNOWN)
def test_a_peek_at_another_thread(run, version, check):
    check(run, python(version))


@pytest.mark.parametrize("kernels", [1, 100])
@pytest.mark.parametrize("version", KNOWN)
def test_frames_give_the_count(run, version, kernels):
    assert_counts_by_frames(train(run, python(version), "/home/太郎", kernels, WATCH=1))


def test_an_unknown_version_is_left_unread_and_counted_by_its_launches(run):
    read, _ = read_and_true_stacks(run, python(UNKNOWN))
    assert set(read) == {""}
    job = train(run, python(UNKNOWN), WATCH=1)
    assert job.steps
    assert "Lion" not in job.stderr
