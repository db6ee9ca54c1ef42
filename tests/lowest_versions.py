"""Writes a pip constraints file that holds each dependency at the very release that pyproject.toml gives as lowest."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra]
    needed = map(Requirement, [*project["dependencies"], *extras])
    floors = {one.name: next(s.version for s in one.specifier if s.operator == ">=") for one in needed}
    Path(sys.argv[1]).write_text("".join(f"{name}=={floor}\n" for name, floor in floors.items()))
