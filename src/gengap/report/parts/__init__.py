"""The captions, tables and figures that several kinds of page share."""
