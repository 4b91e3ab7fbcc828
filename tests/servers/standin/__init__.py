"""A stand-in for the part of Gravitino 1.3's REST API that Lakeway's tests use.

Metalakes and catalogs live in memory; schemas and tables are listed from the real metastore.
Any other call is refused as unsupported.
"""
