"""Asks `stepprof env` for a job's variables. Only the command knows the settings."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from ._files import command_path

STATUS_REFUSED = 2
WARNING_LABEL = "warning: "


class SettingError(ValueError):
    """A setting is unknown, or its value is not valid."""


class Answer(NamedTuple):
    variables: dict[str, str]
    warnings: list[str]
    remarks: list[str]


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}={_text(name, value)}"


def _text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, (str, int, float)):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, range) and value.step == 1:
        return f"{value.start}:{value.stop}"
    # Not a tuple, since (10, 13) reads as a span and would mean two steps.
    if isinstance(value, list):
        return ",".join(_text(name, item) for item in value)
    raise SettingError(
        f"{name}={value!r} is not valid: give a string, a number, a path, a range with no step, "
        "or a list of those"
    )


def _in_terms_of_keywords(line: str) -> str:
    line = line.removeprefix("stepprof: ").replace("env has no option", "there is no setting")
    return re.sub(r"(?<!\S)--(?!help\b)([a-z][\w-]*)", lambda m: m[1].replace("-", "_"), line)


def _without_loading_preloads(environment: Mapping[str, str]) -> dict[str | bytes, str]:
    """
    The command must read LD_PRELOAD, but those libraries are the workers' and may not load here.
    So the variable is given twice: getenv() finds the first, and the loader obeys the last.
    """
    entries: dict[str | bytes, str] = {"LD_PRELOAD": ""}
    entries.update(environment.items())
    entries[b"LD_PRELOAD"] = ""
    return entries


def ask(settings: Mapping[str, object], environment: Mapping[str, str]) -> Answer:
    flags = [_flag(name, value) for name, value in settings.items()]
    result = subprocess.run(
        [command_path(), "env", "--format=ray", *flags],
        env=_without_loading_preloads(environment),  # type: ignore[arg-type]
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    lines = result.stderr.decode(errors="replace").splitlines()
    said = [_in_terms_of_keywords(line) for line in lines]
    if result.returncode == STATUS_REFUSED:
        raise SettingError("\n".join(said))
    if result.returncode != 0:
        raise RuntimeError("\n".join([f"stepprof env ended with {result.returncode}", *lines]))
    return Answer(
        variables=json.loads(result.stdout)["env_vars"],
        warnings=[s.removeprefix(WARNING_LABEL) for s in said if s.startswith(WARNING_LABEL)],
        remarks=[s for s in said if not s.startswith(WARNING_LABEL)],
    )
