"""Names, types, and the plan that fits a source to a table. No I/O happens here."""
