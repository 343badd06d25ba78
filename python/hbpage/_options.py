"""The options of a query, as the library lists them."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from . import _native
from ._values import duration, names, natural, text


class Option(NamedTuple):
    """One member of the JSON that the extension takes as a query."""

    name: str
    form: str
    role: str
    about: str

    def spell(self, value: Any) -> object:
        """A keyword's value as that JSON has it."""
        match self.form:
            case "List":
                return names(value)
            case "Duration":
                return duration(value)
            case "Number":
                return natural(self.name, operator.index(value))
            case "Time" | "Text":
                return text(value)
            case "Flag" | "Switch" if value not in (True, False):
                raise TypeError(f"`{self.name}` takes True or False, not {value!r}")
            case "Flag" | "Switch":
                return bool(value)
        return value


_RENAMED = {"from": "start", "to": "end"}  # Python reserves `from`

KEYWORDS = {
    _RENAMED.get(option.name, option.name): option
    for option in map(Option._make, _native.OPTIONS)
    if option.name != "part"  # `Table.part` takes that one
}
