"""One program for each peer that is driven from Python."""
