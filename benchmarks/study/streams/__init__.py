"""The study of alerts on real dated streams. It uses only Scorewatch's documented interface."""
