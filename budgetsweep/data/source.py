"""One entry under `data`: where the annotations are, and how to read them."""

from pathlib import Path
from typing import Any

from pydantic import model_validator

from budgetsweep.data import chaosnli
from budgetsweep.settings import Section

NAMED = ("demo", *chaosnli.FILES)


class DataSource(Section):
    """A dataset's name or a path, with options that override what would be detected."""

    path: str
    """demo, chaosnli-s, chaosnli-m, chaosnli-alpha or a file."""
    name: str | None = None
    """What results call this dataset. The default comes from the path."""

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | Path) else value

    def anchored(self, folder: Path) -> "DataSource":
        """A copy whose relative paths start at `folder`."""
        if self.path in NAMED:
            return self
        return self.model_copy(update={"path": str(folder / Path(self.path).expanduser())})
