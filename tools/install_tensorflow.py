#!/usr/bin/env python3
"""Make a Python environment with conda-forge's TensorFlow, the oracle for TFLite and frozen graphs.

Usage: install_tensorflow.py FOLDER

PyPI's build of this release cannot run Flex operators, and later releases round FULLY_CONNECTED
unlike an NPU. The environment has this interpreter's version, so it can import the built package.
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(folder: Path) -> None:
    python = f"python={sys.version_info.major}.{sys.version_info.minor}"
    records = await rattler.solve(
        ["conda-forge"], ["tensorflow-cpu=2.19.1", python, "pip"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(install(Path(sys.argv[1]).absolute()))
