"""Kernels that numba compiles once, and that later processes load as machine code without it.

Importing numba takes more time and memory than most checks. The price is a narrower kind of kernel:
- It takes integers and arrays, and allocates nothing. An array that it writes is contiguous.
- It returns an integer, nothing, or its last argument, as its annotation says.
- It may call the kernels of its own file, and any name in `intrinsics`, which imports numba and so is
  imported there only for type checking.
"""

import ctypes
import re
import struct
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from qsl.caches import read_cache, write_cache

Function = TypeVar("Function", bound=Callable[..., Any])
Signature: TypeAlias = tuple[tuple[np.dtype[Any], int] | None, ...]  # an array's type and axes, or None

# numba's calling convention: a status, given places for the result and an exception, and the arguments.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
_IN_EVERY_PROCESS = re.compile(r"llvm\..*|a?sin|a?cos|tan|exp|log|sqrt|atan2|hypot|fmod")
# numba's code refers to this, but calls it only for arrays that it made.
_NOTHING_TO_FREE = "define void @NRT_MemInfo_call_dtor(i8* %array) { ret void }"
_LOADING = threading.Lock()
_HERE = Path(__file__)
_COMPILER_SOURCES = (_HERE, _HERE.with_name("intrinsics.py"), _HERE.parents[1] / "kernel.py")


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with IEEE arithmetic, and run without the GIL."""

    def wrap(function: Function) -> Function:
        return cast(Function, _Kernel(function, options))

    return wrap


class _Kernel:
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.function, self._options = function, options
        self._returns = function.__annotations__["return"]
        self._entries: dict[Signature, Any] = {}
        self._source = Path(function.__code__.co_filename)
        self._version = _version_at_import(self._source)

    def __call__(self, *arguments: Any) -> Any:
        kinds: list[tuple[np.dtype[Any], int] | None] = []
        words, arrays = [], []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                arrays.append(array := np.ascontiguousarray(argument))  # a copy must outlive the call
                kinds.append((array.dtype, array.ndim))
                words += [array.ctypes.data, *array.shape]
            else:
                kinds.append(None)
                words.append(argument)
        entry = self._entries.get(signature := tuple(kinds)) or self._load(signature)
        packed, result = struct.pack(f"{len(words)}q", *words), (ctypes.c_int64 * 2)()
        if entry(result, ctypes.byref(result, 8), packed, packed):
            raise RuntimeError(f"the kernel {self.function.__name__} failed")
        return result[0] if self._returns is int else None if self._returns is None else arguments[-1]

    def _load(self, signature: Signature) -> Any:
        import llvmlite.binding as llvm

        with _LOADING:
            if signature not in self._entries:
                name = self._name(signature)
                cached = read_cache(f"{name}.kernel", self._source, self._seal(name))
                code = cached or self._compile(name, signature)
                _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
                _engine().finalize_object()
                self._entries[signature] = _ENTRY(_engine().get_function_address(name))
            return self._entries[signature]

    def _name(self, signature: Signature) -> str:
        import llvmlite

        variant = zlib.crc32(repr((signature, _processor(), llvmlite.__version__)).encode())
        return f"{self._source.stem}.{self.function.__name__}.{variant:08x}"

    def _seal(self, name: str) -> int:
        """Differs for another kernel's code, and for code from other sources."""
        return zlib.crc32(name.encode(), self._version)

    def _store(self, name: str, code: bytes) -> None:
        with suppress(OSError):
            # After an upgrade, a running process may have compiled a mixture of old and new.
            if _version(self._source) == self._version:
                write_cache(f"{name}.kernel", self._source, self._seal(name), code)

    def _compile(self, name: str, signature: Signature) -> bytes:
        import llvmlite.binding as llvm
        from numba import types

        entry = _jitted(self._entry_function(signature), {})
        typed = (types.CPointer(types.voidptr), types.CPointer(types.int64))
        entry.compile(typed)
        module = llvm.parse_assembly(entry.inspect_llvm(typed))
        module.link_in(llvm.parse_assembly(_NOTHING_TO_FREE))
        exported = module.get_function(entry.overloads[typed].fndesc.mangled_name)
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration:
                value.linkage = "internal"
        exported.name, exported.linkage = name, "external"
        code: bytes = _machine().emit_object(module)
        needed = [
            value.name for value in (*module.functions, *module.global_variables) if value.is_declaration
        ]
        if all(map(_IN_EVERY_PROCESS.fullmatch, needed)):  # else it runs only beside numba
            self._store(name, code)
        return code

    def _entry_function(self, signature: Signature) -> Any:
        """Calls the kernel, given its arguments as words: an array is its address and then its shape."""
        import numba

        scope = {"__name__": __name__, "kernel": self.jitted, "carray": numba.carray}
        arguments, word = [], 0
        for kind in signature:
            if kind is None:
                arguments.append(f"words[{word}]")
            else:
                scope[f"type{word}"] = kind[0]
                shape = "".join(f"words[{word + 1 + axis}], " for axis in range(kind[1]))
                arguments.append(f"carray(addresses[{word}], ({shape}), type{word})")
            word += 1 + (kind[1] if kind else 0)
        result = "result" if self._returns is int else "0"
        call = f"kernel({', '.join(arguments)})"
        exec(f"def entry(addresses, words):\n result = {call}\n return {result}", scope)
        return scope["entry"]

    @cached_property
    def jitted(self) -> Any:
        """For numba to call from other kernels."""
        from qsl.checker import intrinsics

        function = self.function
        scope = vars(intrinsics) | function.__globals__
        for name in function.__code__.co_names:
            if isinstance(scope.get(name), _Kernel):
                scope[name] = scope[name].jitted
        return _jitted(FunctionType(function.__code__, scope), {"_nrt": False, **self._options})


def _jitted(function: Any, options: dict[str, Any]) -> Any:
    from qsl.kernel import kernel

    return kernel(cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


@cache
def _processor() -> tuple[str, str, str]:
    import llvmlite.binding as llvm

    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    """With the settings that numba gives its own."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = _processor()
    target = llvm.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "pic" if "ppc" in target.name else "default"
    return target.create_target_machine(name, features, 3, relocation, "jitdefault", jit=True)


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _version(source: Path) -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, (source, *_COMPILER_SOURCES))))


# What is compiled is what was imported, whatever the files hold by then.
_version_at_import = cache(_version)
