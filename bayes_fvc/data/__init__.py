"""Tables in, checked, as arrays; selection; the example corpora."""
