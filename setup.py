"""Builds each file in csrc/onepixel_kernels as an extension. ONEPIXEL_CHECKED=1 turns on bounds checks."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("ONEPIXEL_CHECKED") == "1"
# Fused multiply-adds would make a seed's candidates depend on the processor.
GCC_FLAGS = ["-O0" if CHECKED else "-O3", "-g0", "-std=c++17", "-ffp-contract=off", "-fno-math-errno"]
FLAGS = ["/O2"] if sys.platform == "win32" else GCC_FLAGS

setup(
    ext_modules=cythonize(
        [
            Extension(
                f"onepixel_kernels.{source.stem}",
                [source.as_posix()],
                language="c++",
                include_dirs=[numpy.get_include()],
                define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
                extra_compile_args=FLAGS,
            )
            for source in sorted(Path("csrc/onepixel_kernels").glob("*.pyx"))
        ],
        build_dir="build/checked" if CHECKED else "build/fast",
        include_path=["csrc"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "show_performance_hints": not CHECKED,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
