"""Transcripts, audio and pitch files to tables."""
