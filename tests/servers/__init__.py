"""Installs, starts and stops the servers that Lakeway's tests run against."""
