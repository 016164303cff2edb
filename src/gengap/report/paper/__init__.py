"""The report on "Disentangling Generalization in Reinforcement Learning": a verdict on each claim, and every figure."""

from gengap.report.paper.markdown import verdict_markdown, with_verdicts
from gengap.report.paper.page import paper_page

__all__ = ["paper_page", "verdict_markdown", "with_verdicts"]
