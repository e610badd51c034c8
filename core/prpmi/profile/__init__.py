"""Study a table: its columns, codes, series and the gaps that are meant."""
