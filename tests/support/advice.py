"""Read from a refusal the settings that it advises, so that a test can follow them."""

import re


def advice(message):
    first = next(line for line in message.splitlines() if "set `" in line).split(". ")[0]
    return dict(re.findall(r"`(\w+)` to (\S+)", first))
