"""Users' text, made safe to print."""

import re

# Controls can drive a terminal, and direction overrides can disguise a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: object) -> str:
    """Spells out every control character but newline and tab."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return harmless(text).replace("\n", "\\n").replace("\t", "\\t")
