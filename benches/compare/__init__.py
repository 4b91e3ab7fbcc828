"""Lakeway beside its peers: the same files, the same statements, the same answers."""
