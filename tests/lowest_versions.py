"""Writes a pip constraints file with the lowest release series that pyproject.toml allows of each dependency."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["dask"]])
    floors = {one.name: next(s.version for s in one.specifier if s.operator == ">=") for one in needed}
    # torch stays at the release of constraints.txt: most others on the index are CUDA builds of several GB.
    del floors["torch"]
    lines = (f"{name}=={floor}{'.0' * ('.' not in floor)}.*\n" for name, floor in floors.items())
    Path(sys.argv[1]).write_text("".join(lines))
