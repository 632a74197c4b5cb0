"""Builds and loads null_cuda.c. It imports nothing of the package, so a bench can load it beside another version."""

import ctypes
import importlib.util
import mmap
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).with_name("null_cuda.c")
RUNTIME, DRIVER, CUDNN = "libcudart.so.13", "libcuda.so.1", "libcudnn.so.9"
LIBRARIES = (RUNTIME, DRIVER, "libcublas.so.13", "libcublasLt.so.13", CUDNN, "libcurand.so.10")  # as LIBRARY counts
PROVIDER = Path(importlib.util.find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"


def obstacle():
    """Why it cannot be built here, or None."""
    if sys.platform != "linux" or not (shutil.which("gcc") and shutil.which("nm")):
        return "the stand-in for CUDA needs Linux, gcc and nm"
    if not PROVIDER.exists() or not any(name.endswith(RUNTIME) for name in _imported()):
        return "the stand-in for CUDA needs the onnxruntime-gpu wheel for CUDA 13"
    return None


def build(folder):
    imported = _imported()
    wanted = {name: [each.split("@")[0] for each in imported if each.endswith(f"@{name}")] for name in LIBRARIES}
    wanted[DRIVER] = [name for name in imported if re.fullmatch(r"cu[A-Z]\w+", name)]
    with PROVIDER.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        wanted[CUDNN] = {name.decode() for name in re.findall(rb"cudnn[A-Z]\w+(?=\0)", text)}  # looked up by name
    for number, name in enumerate(LIBRARIES):
        (folder / "rest.c").write_text(
            "".join(f"__attribute__((weak)) int {f}() {{ return 0; }}" for f in wanted[name])
        )
        (folder / "versions").write_text(f"{name} {{ global: *; }};")
        linking = [f"-Wl,-soname,{name},--version-script=versions,-rpath,$ORIGIN", *[f"./{RUNTIME}"] * bool(number)]
        command = ["gcc", "-shared", "-fPIC", f"-DLIBRARY={number}", SOURCE, "rest.c", "-o", name, *linking]
        subprocess.run(command, cwd=folder, check=True)
    return folder


def load(folder, without=()):
    """For the rest of this process's life, which must not have used CUDA yet."""
    for name in LIBRARIES:
        if name not in without:
            ctypes.CDLL(str(Path(folder, name)))


class Card:
    """The loaded stand-in's counters and switches, as attributes."""

    def __getattr__(self, name):
        return _variable(name).value

    def __setattr__(self, name, value):
        _variable(name).value = value


def _variable(name):
    return ctypes.c_long.in_dll(ctypes.CDLL(RUNTIME), f"null_{name}")


def _imported():
    listing = subprocess.run(["nm", "-D", "--undefined-only", PROVIDER], capture_output=True, text=True, check=True)
    return [line.split()[-1] for line in listing.stdout.splitlines()]
