"""This module names, hashes and pickles objects whose classes the user has written.

The user's code is whatever does not come from Python itself, an installed library or this package:
a script, a notebook, and the modules beside them. A cluster has none of it.
"""

import dis
import hashlib
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle

from budgetsweep.errors import InputError

_BOOKKEEPING = frozenset(
    [
        "__builtins__",
        "__cached__",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__dict__",
        "__doc__",
        "__file__",
        "__firstlineno__",
        "__loader__",
        "__module__",
        "__path__",
        "__slotnames__",
        "__spec__",
        "__warningregistry__",
        "__weakref__",
        "_abc_impl",
    ]
)
"""Python keeps these in classes and modules, and they do not change what the code computes."""


def name_with_settings(instance: object, without: str = "") -> str:
    """Name an object after its class and those public attributes that are numbers or strings.

    Args:
        instance: The object.
        without: An attribute to leave out.

    Returns:
        Words such as "UntilLead(lead=3, cap=15)".
    """
    settings = ", ".join(
        f"{key}={value!r}"
        for key, value in vars(instance).items()
        if not key.startswith("_") and key != without and isinstance(value, int | float | str)
    )
    return f"{type(instance).__name__}({settings})"


class DefaultName:
    """A `name` attribute that an object's `default_name` method supplies, unless one is set.

    A property would not let `__init__` assign to it.
    """

    def __get__(self, instance: Any, owner: type) -> str:
        return owner.__name__ if instance is None else instance.default_name()


def fingerprint(value: object) -> str:
    """Hash an object with its attributes and all of the user's code that it refers to.

    Comments, docstrings of classes and the code's place in a file or notebook do not count. Nor do
    the versions of libraries, or the contents of files that the code opens.

    Args:
        value: An object, a class or a function.

    Returns:
        A hash that is the same in every process with the same version of Python.

    Raises:
        InputError: If it refers to something that cannot be pickled, such as an open file.
    """
    try:
        return f"{_hash(value, []):024x}"
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise _unpicklable(error) from None


def pickle_with_code(value: object) -> bytes:
    """Pickle an object, with the user's classes and functions as code and not as names.

    Args:
        value: The object.

    Returns:
        What `pickle.loads` turns into a copy, on any machine that has the same libraries.

    Raises:
        InputError: If it refers to something that cannot be pickled, such as an open file.
    """
    buffer = io.BytesIO()
    registered_before = cloudpickle.list_registry_pickle_by_value()
    try:
        _ByValuePickler(buffer).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise _unpicklable(error) from None
    finally:
        for name in cloudpickle.list_registry_pickle_by_value() - registered_before:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return buffer.getvalue()


class _ByValuePickler(cloudpickle.Pickler):
    """cloudpickle carries `__main__` as code. This does so for the user's other modules too."""

    def reducer_override(self, obj: Any) -> Any:
        """Have the module of one of the user's classes or functions pickled by value."""
        name = _module_name(obj)
        if name in sys.modules and _is_users(name):
            cloudpickle.register_pickle_by_value(sys.modules[name])
        return super().reducer_override(obj)


class _HashingPickler(pickle.Pickler):
    """A pickler that writes a hash in place of whatever plain pickling names or orders by chance.

    Args:
        file: Where the bytes go.
        seen: The user's modules, classes and functions that have been met, which may form cycles.
    """

    def __init__(self, file: io.BytesIO, seen: list[object]) -> None:
        super().__init__(file, protocol=4)
        self._seen = seen

    def persistent_id(self, obj: Any) -> int | None:
        """Give the number that stands for an object.

        Args:
            obj: Any part of what is being pickled.

        Returns:
            Its hash, or None to have it pickled as usual.
        """
        if isinstance(obj, str):  # Equal strings may or may not be one object.
            return _hash_bytes(obj.encode(errors="surrogatepass"))
        if isinstance(obj, set | frozenset):
            return _hash(sorted(_hash(member, self._seen) for member in obj), self._seen)
        parts = self._parts(obj)
        return None if parts is None else _hash(parts, self._seen)

    def _parts(self, obj: Any) -> object:
        """Return what a piece of code or a tensor consists of, or None for any other object."""
        if name := _module_name(obj):
            return self._definition_parts(obj, name)
        if isinstance(obj, CodeType):
            return [obj.co_code, obj.co_consts, obj.co_names, obj.co_exceptiontable]
        if isinstance(obj, staticmethod | classmethod):
            return [obj.__func__]
        if isinstance(obj, property):
            return [obj.fget, obj.fset]
        if isinstance(obj, cached_property):
            return [obj.func]
        if isinstance(obj, MappingProxyType):
            return dict(obj)
        if callable(obj) and hasattr(obj, "__wrapped__"):  # such as a cached function
            return [obj.__wrapped__]
        if (torch := sys.modules.get("torch")) and isinstance(obj, torch.Tensor):
            return [obj.detach().cpu().double().numpy()]  # Its pickle has a memory address.
        return None

    def _definition_parts(self, obj: Any, module_name: str) -> object:
        """Return the contents of a module, class or function of the user's, or a library's name."""
        name = getattr(obj, "__qualname__", "")
        if not _is_users(module_name):
            return [module_name, name]
        for number, earlier in enumerate(self._seen):
            if earlier is obj:
                return [number]
        self._seen.append(obj)
        if isinstance(obj, FunctionType):
            cells = [cell.cell_contents for cell in obj.__closure__ or ()]
            defaults = [obj.__defaults__, obj.__kwdefaults__]
            return [obj.__code__, defaults, cells, list(_outside_values(obj.__code__, obj))]
        members = sorted(
            (key, value) for key, value in vars(obj).items() if key not in _BOOKKEEPING
        )
        return [name, getattr(obj, "__bases__", ()), members]


def _hash(value: object, seen: list[object]) -> int:
    """Hash a value through `_HashingPickler`, which adds the user's definitions to `seen`."""
    buffer = io.BytesIO()
    _HashingPickler(buffer, seen).dump(value)
    return _hash_bytes(buffer.getvalue())


def _hash_bytes(content: bytes) -> int:
    """Hash bytes into a number of 96 bits."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=12).digest())


def _outside_values(code: CodeType, function: FunctionType) -> Iterator[object]:
    """Yield the globals that a function's code reads, and the user's modules that it imports."""
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if isinstance(name, CodeType):
            yield from _outside_values(name, function)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            yield function.__globals__[name]
        elif instruction.opname == "IMPORT_NAME" and name:
            with suppress(ImportError, ValueError):
                spec = find_spec(name.partition(".")[0])
                if spec and spec.has_location and not _is_library_file(str(spec.origin)):
                    yield import_module(name)


def _module_name(obj: object) -> str:
    """Return the module that a module, class or function is from, or "" for any other object."""
    if isinstance(obj, ModuleType):
        return obj.__name__
    if isinstance(obj, FunctionType):
        return obj.__module__ or "__main__"
    return obj.__module__ if isinstance(obj, type) else ""


def _is_users(module_name: str) -> bool:
    """Say whether a module is the user's own. One that is not imported here came as a pickle."""
    if module_name == "__main__" or module_name not in sys.modules:
        return True
    file = vars(sys.modules[module_name]).get("__file__")
    return bool(file) and not _is_library_file(str(file))


@cache
def _is_library_file(file: str) -> bool:
    """Say whether a file belongs to Python, to an installed library or to this package."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(Path(__file__).parent)]
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(
        path.is_relative_to(Path(folder).resolve()) for folder in folders
    )


def _unpicklable(error: Exception) -> InputError:
    """Build the error for code of the user's that cannot be sent to a worker."""
    return InputError(
        f"Your code refers to something that cannot be copied to a worker ({error}). Create it "
        "inside the method that uses it."
    )
