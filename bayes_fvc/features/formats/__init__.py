"""A reader for each format of transcript."""
