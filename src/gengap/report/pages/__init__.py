"""The three kinds of page: a study, a scorecard and a task."""
