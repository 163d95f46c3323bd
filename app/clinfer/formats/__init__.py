"""Bytes to arrays. Knows no task and no HTTP."""
