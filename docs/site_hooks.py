"""The site holds only docs/, so there a link to another file of the repository becomes plain text."""

import re
from pathlib import Path

_OUTWARD_LINK = re.compile(r"(?<!!)\[([^\]]+)\]\((\.\./[^)#]+)[^)]*\)")


def on_page_markdown(markdown: str, **_: object) -> str:
    # A link to a missing file stays, for MkDocs to report.
    return _OUTWARD_LINK.sub(lambda link: link[1] if (Path(__file__).parent / link[2]).exists() else link[0], markdown)
