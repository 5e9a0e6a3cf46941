"""Lists the extensions. BLSSPELLER_BUILD=checked adds bounds checks, and =asan a sanitizer too."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

build = os.environ.get("BLSSPELLER_BUILD", "release")
checked = build != "release"
sanitizer = ["-fsanitize=address", "-fno-omit-frame-pointer", "-g"] if build == "asan" else []

# By the end of a module's name. Such a module is imported only where the processor can run it.
avx2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
avx512 = [*avx2, "-mprefer-vector-width=512"]
avx512 += [f"-mavx512{part}" for part in ("bw", "vl", "dq", "vbmi", "vbmi2")]
vector_flags = {"avx2": avx2, "avx512": avx512} if "x86_64" in sysconfig.get_platform() else {}

setup(
    options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}},
    ext_modules=cythonize(
        [
            Extension(
                ".".join(source.with_suffix("").parts),
                [str(source)],
                include_dirs=["blsspeller"],
                depends=[str(header) for header in Path("blsspeller").rglob("*.h")],
                extra_compile_args=[
                    "-O3",
                    "-g0",
                    *sanitizer,
                    *vector_flags.get(source.stem.rpartition("_")[2], []),
                ],
                extra_link_args=sanitizer,
            )
            for source in sorted(Path("blsspeller").rglob("*.pyx"))
        ],
        build_dir=f"build/{build}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
        },
    ),
)
