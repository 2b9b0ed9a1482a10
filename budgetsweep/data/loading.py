"""`load`: from whatever the user has to `Annotations`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.data import chaosnli
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.demo import demo
from budgetsweep.data.source import NAMED, DataSource
from budgetsweep.errors import InputError, did_you_mean


def load(source: Any, **options: Any) -> Annotations:
    """Read annotations by name or from a path. `options` are the keys under `data`."""
    if isinstance(source, Annotations):
        return source
    spec = source if isinstance(source, DataSource) else DataSource(path=str(source), **options)
    if spec.path == "demo":
        data = demo()
    elif spec.path in chaosnli.FILES:
        data = chaosnli.read(chaosnli.locate(spec.path), spec.path)
    elif (path := Path(spec.path)).is_file():
        data = chaosnli.read(path, path.stem)
    else:
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, NAMED)}")
    return replace(data, name=spec.name or data.name)
