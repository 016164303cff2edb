"""The verdicts on a study's claims."""
