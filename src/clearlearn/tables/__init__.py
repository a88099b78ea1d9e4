"""Files to typed frames. Start with `reader`, and for a table that is not in memory, `streamed`.

| Stage | Modules |
| --- | --- |
| Bytes | `sources`, `scans`, `sizes` |
| Cells | `delimited` with `dialect` and `quick`; `workbook` with `extents`; `frames` |
| Rows that are not data | `header` with `likeness`; `margins` with `totals` |
| Types | `kinds` takes a `survey`, reads `plain` columns together and any other `column` alone |
| One type | `numbers`, `dates`, `periods`, `serials`, `levels`, `native`; their `shapes` |
"""
