"""A stand-in for the part of Gravitino 1.3's REST API that Lakeway's tests use.

Metalakes, catalogs and grants live in memory; schemas and tables are those of the real backends.
Any other call is refused as unsupported.
"""
