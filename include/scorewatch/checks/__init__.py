"""Expectation suites, and the alerts that their failures raise."""
