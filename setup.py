"""Lists the extensions. BLSSPELLER_BUILD=checked adds bounds checks, and =asan a sanitizer too."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

build = os.environ.get("BLSSPELLER_BUILD", "release")
checked = build != "release"
sanitizer = ["-fsanitize=address", "-fno-omit-frame-pointer", "-g"] if build == "asan" else []

setup(
    ext_modules=cythonize(
        [
            Extension(
                ".".join(source.with_suffix("").parts),
                [str(source)],
                include_dirs=["blsspeller"],
                depends=[str(header) for header in Path("blsspeller").glob("*.h")],
                extra_compile_args=["-O3", "-g0", *sanitizer],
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
    )
)
