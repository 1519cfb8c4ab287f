#!/usr/bin/env python3
"""Install packages from conda-forge into a folder, without conda."""

import argparse
import asyncio
import platform
from pathlib import Path

import rattler


async def install(folder: Path, specs: list[str], only: str | None) -> None:
    # A channel needs a marker package for each processor's name, and a mirror may lack the one for this machine.
    # The packages that we use need no more than AVX2, which this name stands for.
    overrides = rattler.VirtualPackageOverrides(archspec=rattler.Override.string("haswell"))
    machine = rattler.VirtualPackage.detect(overrides if platform.machine() == "x86_64" else None)
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    wanted = [record for record in records if only in (None, record.name.normalized)]
    await rattler.install(wanted, folder, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+", help="as in tensorflow-cpu=2.19.1")
    parser.add_argument("--only", help="leave out all packages but this one")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.folder.absolute(), arguments.specs, arguments.only))
