"""A pinned objective, and the audit without which the lead cannot finish."""
