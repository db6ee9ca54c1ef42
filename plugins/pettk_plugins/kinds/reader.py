"""The reader of one source."""

from pettk.api import Column, Floats
from pettk.api.cells import Cells, Declaration, Feature, Target
from pettk_plugins.kinds.columns import read_feature, read_like
from pettk_plugins.kinds.conventions import Conventions
from pettk_plugins.kinds.released import read_released
from pettk_plugins.kinds.target import read_target


class SourceReader(Conventions):
    def feature(self, name: str, cells: Cells, declared: Declaration, keep: bool) -> Feature | str:
        return read_feature(name, cells, self, declared, keep)

    def target(self, name: str, cells: Cells, declared: Declaration, keep: bool) -> Target:
        return read_target(name, cells, self, declared, keep)

    def like(self, column: Column, cells: Cells) -> Floats:
        return read_like(column, cells, self)

    def released(self, column: Column, cells: Cells) -> Feature:
        return read_released(column, cells, self)
