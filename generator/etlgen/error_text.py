"""An error without the words that SSIS wraps around it."""

import re

# The Execute SQL Task adds the query, and a list of reasons that seldom apply.
_QUERY = re.compile(
    r'Executing the query ".*?" failed with the following error: "(.*)"\. Possible failure reasons:.*', re.DOTALL
)
# Connections and data flows give a preamble, and then a record for each of the driver's messages.
_PREAMBLE = re.compile(r"SSIS Error Code DTS_E_OLEDBERROR\.\s+An OLE DB error has occurred\. Error code: \w+\.\s*$")
_RECORD = re.compile(r'An OLE DB record is available\.\s+Source: "[^"]*"\s+Hresult: \w+\s+Description: "')

_GUESS = re.compile(r" Connection may not be configured correctly or [^.]*\.(?= The )")


def plain_error(message: str | None) -> str:
    """The server's or the driver's own words. Of several records the last is the cause, so it comes first."""
    start, *records = _RECORD.split(_QUERY.sub(r"\1", _GUESS.sub("", message or "")))
    if not records:
        return start.strip()
    descriptions = (record.strip().removesuffix('".').strip() for record in reversed(records))
    return " ".join([_PREAMBLE.sub("", start).strip(), *descriptions]).strip()
