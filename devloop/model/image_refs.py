"""Image references, read as Docker reads them."""

import re
from typing import NamedTuple

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = (
    rf"((?:[a-zA-Z0-9][a-zA-Z0-9.-]*(?::[0-9]+)?/)?{_COMPONENT}(?:/{_COMPONENT})*)"
    r"(?::(\w[\w.-]{0,127}))?(?:@\w+:[0-9a-fA-F]{32,})?"
)


class Reference(NamedTuple):
    # In its shortest form: `docker.io/library/nginx` is `nginx`.
    repository: str
    tag: str

    def selects(self, other: "Reference") -> bool:
        """Without a tag, a reference stands for every tag."""
        return self.repository == other.repository and self.tag in ("", other.tag)


def parse_reference(text: object) -> Reference | None:
    match = re.fullmatch(_REFERENCE, text, re.ASCII) if isinstance(text, str) else None
    if not match:
        return None
    repository = re.sub(r"^(?:index\.)?docker\.io/", "", match[1])
    return Reference(re.sub(r"^library/(?=[^/]+$)", "", repository), match[2] or "")
