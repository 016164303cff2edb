"""A task as a page, a picture or plain text."""
