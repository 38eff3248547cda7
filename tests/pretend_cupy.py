"""NumPy behind CuPy's rules, so that a machine with no GPU can find placement errors.

An array here cannot meet a NumPy array or turn into one, except by `asarray` and `get`. A function,
keyword or method exists only if the real CuPy has it.
"""

import inspect
from contextlib import suppress

import cupy
import numpy as np

launches = {}  # for each loop that ran, the arguments that it was last given


def _unwrapped(value, host_allowed=False):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a NumPy array was passed where CuPy needs one of its own")
    if isinstance(value, list | tuple):
        return type(value)(_unwrapped(item, host_allowed) for item in value)
    return value


def _wrapped(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    return tuple(map(_wrapped, value)) if isinstance(value, tuple) else value


def _strict(function, real=None, host_allowed=False):
    def call(*args, **kwargs):
        with suppress(ValueError):  # compiled functions may have no signature
            if inspect.isfunction(real):
                inspect.signature(real).bind(*args, **kwargs)
        kwargs = {name: _unwrapped(value, host_allowed) for name, value in kwargs.items()}
        return _wrapped(function(*_unwrapped(args, host_allowed), **kwargs))

    return call


class ndarray:
    __array_ufunc__ = None

    def __init__(self, host):
        self._host = host

    def get(self):
        return self._host.copy()

    def item(self):
        return self._host.item()

    def __array__(self, *args, **kwargs):
        raise TypeError("CuPy does not turn its arrays into NumPy's implicitly")

    def __getattr__(self, name):
        if name.startswith("__array"):
            raise AttributeError(name)
        getattr(cupy.ndarray, name)
        value = getattr(self._host, name)
        return _strict(value) if callable(value) else _wrapped(value)

    def __getitem__(self, key):
        return _wrapped(self._host[_unwrapped(key, host_allowed=True)])

    def __setitem__(self, key, value):
        self._host[_unwrapped(key, host_allowed=True)] = _unwrapped(value)

    def __iter__(self):
        return map(_wrapped, self._host)


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
for _name in (
    *(side + name for name in (*_BINARY, "lshift", "rshift") for side in ("", "r", "i")),
    *("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert", "len", "bool", "int", "float"),
    *("dlpack", "dlpack_device"),
):
    _method = getattr(np.ndarray, f"__{_name}__")
    _is_raw = _name.startswith("dlpack")
    setattr(
        ndarray,
        f"__{_name}__",
        (lambda self, _m=_method, **kwargs: _m(self._host, **kwargs))
        if _is_raw
        else _strict(_method),
    )


class _Namespace:
    def __init__(self, real, host):
        self._real, self._host = real, host

    def __getattr__(self, name):
        real, host = getattr(self._real, name), getattr(self._host, name)
        if inspect.ismodule(host):
            return _Namespace(real, host)
        if callable(host) and not isinstance(host, type):
            return _strict(host, real, host_allowed=name in ("asarray", "array"))
        return host


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_Namespace(cupy, np), name)


def launch(loop, arguments):
    """Stands in for a CUDA launch."""
    launches[loop] = _unwrapped(arguments)
    loop.on_cpu(*launches[loop])
