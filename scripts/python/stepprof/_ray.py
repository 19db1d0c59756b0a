"""Merges stepprof's variables into a Ray runtime env. Ray itself is never imported."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Mapping
from typing import Any, TypeVar, overload

from ._command import ask

# Ray's RuntimeEnv is a dict.
AnyDict = TypeVar("AnyDict", bound=dict[str, Any])


def _own_variables(base: Mapping[str, Any]) -> dict[str, str]:
    variables = base.get("env_vars") or {}
    if not isinstance(variables, Mapping):
        raise TypeError(f"env_vars must be a dict, not {variables!r}")
    for name, value in variables.items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise TypeError(f"Ray takes only strings in env_vars, not {name!r}: {value!r}")
    return dict(variables)


@overload
def runtime_env(base: AnyDict, /, **settings: object) -> AnyDict: ...
@overload
def runtime_env(base: Mapping[str, Any] | None = None, /, **settings: object) -> dict[str, Any]: ...


def runtime_env(base: Mapping[str, Any] | None = None, /, **settings: object) -> dict[str, Any]:
    """
    A copy of the Ray runtime env `base`, a dict or a RuntimeEnv, whose workers load stepprof.

        ray.init(runtime_env=stepprof.runtime_env(env, range="10:13", workers="*policy*"))

    The keywords are the options of `stepprof env`; None leaves one out. They override the
    PROFILE_STEP_ variables of `base`, which override those of this process. Raises SettingError
    for an unknown setting or a bad value.
    """
    base = {} if base is None else base
    if not isinstance(base, Mapping):
        raise TypeError(f"expected a runtime env, not {base!r}; give settings as keywords")
    own = _own_variables(base)
    given = {name: value for name, value in settings.items() if value is not None}

    answer = ask(given, {**os.environ, **own})
    # With no keyword, it is no surprise that nothing is profiled.
    for message in answer.warnings + (answer.remarks if given else []):
        warnings.warn(f"stepprof: {message}", stacklevel=2)

    # Shallow, since py_modules may hold modules, which cannot be copied.
    merged = copy.copy(base) if isinstance(base, dict) else dict(base)
    merged["env_vars"] = {**own, **answer.variables}
    return merged
