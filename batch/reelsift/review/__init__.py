"""After a scan: the report, verdicts, export and search by example.

`report.write_report`, `export.export`, `similar.similar` and `verdicts.import_verdicts` each take
a `Results`. Nothing is imported here, so that a search does not wait for the video libraries.
"""
