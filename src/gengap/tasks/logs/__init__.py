"""Logs of episodes: collecting them, checking them, and storing them for gengap and for other libraries."""
