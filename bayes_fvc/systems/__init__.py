"""Models by name or file, fitted to a reference, fused, saved and used to score."""
