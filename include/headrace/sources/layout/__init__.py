"""Find the table among a file's rows, in the same way for CSV and for Excel.

`header` finds where the table starts, from a sample of the first rows. `body` learns from that
sample what the table's rows look like, and `blocks` and `label_search` cheaply tell whether a block
has any other kind. Only then does `extra_rows` read the whole file, to skip what is plainly not
data and to refuse what is in doubt. It has `walk` visit the odd rows, `other_tables` look for more
headers, and `totals` judge the rows that are labelled as totals, by the `sums`.
`doubts` tells whether a comment, or a note with the `note_wording`, may be data all the same.
`summary_rows` marks the rows that are shaped like subtotals, and `subtotals` proves them together.
`side_tables` looks in the sample for tables that stand next to each other.

A regular expression that clean files never need is kept as a string, which `re` compiles at its
first use. Compiling them all takes longer than reading a thousand rows.
"""
