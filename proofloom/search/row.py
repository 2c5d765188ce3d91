"""Type aliases for declaration and statement rows."""

from typing import Any, Literal

Row = dict[str, Any]
Formality = Literal["formal", "informal"]
