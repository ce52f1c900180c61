"""One known speaker against one questioned recording, validated for that case."""
