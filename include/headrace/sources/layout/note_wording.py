"""The wording of the notes that stand under tables."""

import re

NO_ROWS = r"no (?:matching )?(?:data|records?|results?|rows?) (?:found|available|returned|to \w+)"
_ROW_COUNT = r"\(\d+ row(?:s|\(s\))?(?: affected)?\)|\d+ rows? (?:selected\.|in set \(.*\))"
_TIME_OR_DATE = r"\d:\d\d|\d[-/.]\d\d?[-/.]\d|\d(?:,|[ -]\w+)?[ -]\d{4}"
# Hardly any value starts in one of these ways.
PLAIN_NOTE = (
    r"[†‡©¹²³]|\(\d+ rows?\b|\d+ rows? (?:selected\.|in set \()|-{3}|={3}|\*{3}"
    r"|(?i:(?:(?:data )?sources?|(?:foot)?notes?|quelle|fuente|applied filters|total\b.*)\s*:"
    r"|copyright\W+(?:c\)|\d{4})|copyright ©|eof\Z"
    r"|end of (?:the )?(?:report|file|statement|data)\W*\Z"
    rf"|{NO_ROWS}|(?:generated|exported|downloaded) .*(?:{_TIME_OR_DATE}))"
)
# The other ways may also start a value, such as `Copyright claim`.
NOTE_START = (
    rf"{PLAIN_NOTE}|\*|[(\[]\w[)\]] |\d[).] \w+ \w+ "
    r"|(?i:copyright\b|(?:trailer|signature)\Z|end of (?:report|file|statement|data)"
    r"|(?:generated|exported|downloaded) )"
)
NOTE_OR_VALUE = rf"(?i)signature|(?:page|seite|p[aá]gina) \d+|{NO_ROWS}.*"
NOTE_MARK = r"\d\d?[.)]|[(\[]\w\w?[)\]]|[*†‡¹²³]+"
SENTENCE = r"(?s)\S+ \S+ \S+ .*(?:\w\w\w[.!]\Z|\d:\d\d)|\w: \S"


def is_row_count(text: str) -> bool:
    """Whether it is one that database clients print under a result, such as `(2 rows)`."""
    return " row" in text and re.fullmatch(_ROW_COUNT, text) is not None
