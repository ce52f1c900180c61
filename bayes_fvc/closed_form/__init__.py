"""Reference models that need no sampling."""
