"""Times as transcripts write them: 1:02:03.5, 02:03 and the like."""

import re

CLOCK = r"\d+(?::\d{1,2}){1,2}(?:[.,]\d+)?"
# Teams wrote each field as a bare whole number, so that its 0:0:7.80 is 7 s and 80 ms.
UNPADDED = r"^\d+:\d:\d{1,2}\.\d{1,3} --> "

_RANGE = re.compile(r"^[ \t]*([\d:]+\.\d{1,3}) +--> +([\d:]+\.\d{1,3})(?!\S)", re.MULTILINE)


def seconds(time: str) -> float:
    """Return a clock time, or a plain number of seconds, in seconds."""
    fields = time.replace(",", ".").split(":")
    return round(sum(float(field) * 60**place for place, field in enumerate(fields[::-1])), 9)


def with_padded_stamps(text: str) -> str:
    """Write the times of cues in full, as 00:00:07.080."""
    # Only whole milliseconds give a fraction such as .820. A decimal one would be written .82.
    whole = re.search(UNPADDED, text, re.MULTILINE) and re.search(r"\.\d\d0\b", text)

    def padded(time: str) -> str:
        clock, fraction = time.split(".")
        fields = ":".join(field.zfill(2) for field in clock.split(":"))
        is_whole = whole and len(fraction) == 2
        return f"{fields}.{fraction.zfill(3) if is_whole else fraction.ljust(3, '0')}"

    return _RANGE.sub(lambda times: f"{padded(times[1])} --> {padded(times[2])}", text)
