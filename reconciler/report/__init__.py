"""Text, JSON, Markdown and HTML views."""
